import undici from "undici";

/** Told by its exports, since a bundled undici has no package.json to read. */
export const UNDICI_MAJOR = "Dispatcher1Wrapper" in undici ? 8 : "cacheStores" in undici ? 7 : 6;

/** Reads a setting that undici keeps under an unexported symbol. Absent if undici has moved it. */
export function hiddenField(owner: object, description: string): unknown {
  const key = Object.getOwnPropertySymbols(owner).find((key) => key.description === description);
  return key && Reflect.get(owner, key);
}
