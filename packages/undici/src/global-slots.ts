import undici, { type Dispatcher } from "undici";
import type { DispatchOptions, Handler } from "./dialects.js";
import { belowDispatcher, passOn } from "./downstream.js";

/**
 * The first is read by undici 6 and 7, and by fetch up to Node 24. The second is read by undici 8,
 * and by fetch from Node 26; when either of those loads and finds it empty, it overwrites both.
 */
const SLOTS = [Symbol.for("undici.globalDispatcher.1"), Symbol.for("undici.globalDispatcher.2")];
const BRIDGED = Symbol.for("yoink.undici.bridged");

function read(slot: symbol): Dispatcher | undefined {
  return Reflect.get(globalThis, slot);
}

function write(slot: symbol, value: Dispatcher | undefined): void {
  Object.defineProperty(globalThis, slot, { value, writable: true });
}

/** Sets the dispatcher of every copy of undici. Returns a function that undoes it. */
export function fillSlots(dispatcher: Dispatcher): () => void {
  const global = undici.getGlobalDispatcher();
  // An empty slot may gain readers meanwhile, which expect to go on finding something there.
  const previous = SLOTS.map((slot) => read(slot) ?? createBridge(global, () => global));
  for (const slot of SLOTS) write(slot, dispatcher);
  return () => {
    for (const [index, slot] of SLOTS.entries()) {
      if (read(slot) === dispatcher) write(slot, previous[index]);
    }
  };
}

/**
 * In undici 6, early 7 and early 8, `setGlobalDispatcher` writes one slot, and so misses the fetch
 * of some Node versions. With those, make the other slot follow it.
 */
export function bridgeSlots(): void {
  if (!Object.isExtensible(globalThis)) return;
  const original = undici.getGlobalDispatcher();
  const previous = SLOTS.map(read);
  undici.setGlobalDispatcher(new undici.Dispatcher());
  for (const [index, slot] of SLOTS.entries()) {
    const held = previous[index];
    const needsBridge = read(slot) === held && !(held && BRIDGED in held);
    write(slot, needsBridge ? createBridge(held ?? original, () => changedFrom(original)) : held);
  }
}

function changedFrom(original: Dispatcher): Dispatcher | undefined {
  const current = undici.getGlobalDispatcher();
  return current === original ? undefined : current;
}

/** Passes requests of either dialect to what `follow` returns, or else to `fallback`. */
function createBridge(fallback: Dispatcher, follow: () => Dispatcher | undefined): Dispatcher {
  const bridge = Object.assign(new undici.Dispatcher(), {
    [BRIDGED]: true,
    dispatch(options: DispatchOptions, handler: Handler): boolean {
      // What it follows can lead back here, once another undici has been handed this bridge.
      const target = BRIDGED in options ? fallback : (follow() ?? fallback);
      return passOn(belowDispatcher(target), Object.assign({ [BRIDGED]: true }, options), handler);
    },
    close: fallback.close.bind(fallback),
    destroy: fallback.destroy.bind(fallback),
  });
  return Object.defineProperty(bridge, "isMockActive", {
    get() {
      const target = follow() ?? fallback;
      return Reflect.get(BRIDGED in target ? fallback : target, "isMockActive");
    },
  });
}
