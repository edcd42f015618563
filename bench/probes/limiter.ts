import { setTimeout as sleep } from "node:timers/promises";
import { hostNames, inLoops, liveBytes, serve } from "../harness/inside.js";
import { type Acquire, type Create, LIMITERS, type LimiterName } from "../limiters.js";

/** Any longer, and p-throttle would overflow the timer that it sets for each waiter. */
const WAITER_GAP_MS = 20_000;
const KEY = "host.test";
const CALLERS = 32;

let create: Create;
let acquire: Acquire;
let keys: string[];
let nextKey = 0;
/** Grows until reading the clock is no part of the cost. */
let batch = 1;

async function acquireBatch(count: number): Promise<void> {
  for (let call = 0; call < count; call++) {
    await acquire(keys[nextKey]);
    if (++nextKey === keys.length) nextKey = 0;
  }
}

async function acquireEachKey(): Promise<void> {
  for (let from = 0; from < keys.length; from += 1_000) {
    await Promise.all(keys.slice(from, from + 1_000).map((key) => acquire(key)));
  }
}

/** When each caller was let through, under a standing backlog at burst 1. */
async function releases(perSecond: number, ms: number): Promise<number[]> {
  acquire = create(1, 1_000 / perSecond);
  const instants: number[] = [];
  const endAt = performance.now() + ms;
  const goesOn = () => performance.now() < endAt;
  await inLoops(CALLERS, goesOn, () => acquire(KEY).then(() => instants.push(performance.now())));
  return instants.filter((at) => at < endAt);
}

export const api = serve({
  async load(name: LimiterName) {
    create = await LIMITERS[name]();
  },

  async openKeys(count: number) {
    keys = hostNames(count);
    acquire = create(1e9, 1_000);
    await acquireEachKey();
  },

  async nanosecondsPerAcquire(ms: number) {
    const startedAt = performance.now();
    let calls = 0;
    let now = startedAt;
    while (now - startedAt < ms) {
      const before = now;
      await acquireBatch(batch);
      calls += batch;
      now = performance.now();
      if (now - before < 1) batch *= 2;
    }
    return (1e6 * (now - startedAt)) / calls;
  },

  /** Takes each host's one token, and measures `afterMs` later. */
  async bytesPerHost(count: number, refillMs: number, afterMs: number) {
    keys = hostNames(count);
    acquire = create(1, refillMs);
    const before = liveBytes();
    await acquireEachKey();
    await sleep(afterMs);
    return (liveBytes() - before) / count;
  },

  async bytesPerWaiter(count: number) {
    acquire = create(1, WAITER_GAP_MS);
    await acquire(KEY);
    // The first to wait sets up the queue.
    void acquire(KEY);
    await sleep(20);
    const waiting = new Array(count).fill(undefined);
    const before = liveBytes();
    for (let index = 0; index < count; index++) waiting[index] = acquire(KEY);
    await sleep(200);
    return (liveBytes() - before) / waiting.length;
  },

  /** From the first call. One that is cut off is given the time that its pace so far implies. */
  async drainMs(count: number, limit: number, intervalMs: number, cutOffMs: number) {
    acquire = create(limit, intervalMs);
    const startedAt = performance.now();
    let released = 0;
    await new Promise<void>((resolve) => {
      const onRelease = () => ++released === count && resolve();
      setTimeout(resolve, cutOffMs);
      for (let index = 0; index < count; index++) void acquire(KEY).then(onRelease);
    });
    return ((performance.now() - startedAt) * count) / released;
  },

  async shareOfRate(perSecond: number, ms: number) {
    const instants = await releases(perSecond, ms);
    return (1_000 * (instants.length - 1)) / (instants.at(-1) - instants[0]) / perSecond;
  },

  /** The smallest bucket that would admit the releases that follow a stall of the event loop. */
  async clumpAfterStall(perSecond: number, stallMs: number) {
    let resumedAt = Infinity;
    setTimeout(() => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, stallMs);
      resumedAt = performance.now();
    }, 100);
    const instants = (await releases(perSecond, stallMs + 200)).filter((at) => at >= resumedAt);
    let debt = 0;
    let peak = 0;
    for (const [index, at] of instants.entries()) {
      debt = 1 + Math.max(0, debt - ((at - (instants[index - 1] ?? at)) * perSecond) / 1_000);
      peak = Math.max(peak, debt);
    }
    return peak;
  },
});
