import undici from "undici";

/** Told by its exports, since a bundled undici has no package.json to read. */
export const UNDICI_MAJOR = "Dispatcher1Wrapper" in undici ? 8 : "cacheStores" in undici ? 7 : 6;
