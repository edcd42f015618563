import { createEngine, RateLimiter } from "@yoink/core";
import { VirtualClock } from "@yoink/core/testing";
import { NO_LIMIT, serve } from "../harness/inside.js";

const BURST = 1_000;
const RULED_REQUESTS = 50_000;
/** Waiters that share one signal, as the requests of one job do. */
const WAITERS_PER_SIGNAL = 10;

type Options = Parameters<typeof createEngine>[0];
type Pass = (host: string, signal?: AbortSignal) => Promise<unknown>;

const SUBJECTS = {
  RateLimiter(options: Options): Pass {
    const limiter = new RateLimiter(options);
    return (host, signal) => limiter.acquire(host, signal && { signal });
  },

  createEngine(options: Options): Pass {
    const engine = createEngine(options);
    return (host, signal) =>
      engine.admit({ url: `https://${host}/`, signal }).then((p) => p.release({ status: 200 }));
  },
};

export type Subject = keyof typeof SUBJECTS;
type Create = (typeof SUBJECTS)[Subject];

/** Each resolves with the number of requests that it made. On a virtual clock no time is idle. */
const LOADS = {
  /** Time stands still, so every host stays in debt. */
  async hosts(create: Create, count: number) {
    const pass = create({ clock: new VirtualClock() });
    for (let index = 0; index < count; index++) await pass(`host-${index}.test`);
    return count;
  },

  async waiters(create: Create, count: number) {
    const clock = new VirtualClock();
    const pass = create({ clock, requestsPerSecond: BURST, burstSize: BURST });
    let released = 0;
    const onRelease = () => released++;
    for (let index = 0; index < count; index++) void pass("host.test").then(onRelease);
    while (released < count) {
      clock.stall(1_000);
      await clock.advance(0);
    }
    return count;
  },

  /** Each signal's waiters are spread through the whole queue. */
  async aborts(create: Create, count: number) {
    const pass = create({ clock: new VirtualClock() });
    await pass("host.test");
    const jobs = Array.from({ length: count / WAITERS_PER_SIGNAL }, () => new AbortController());
    let aborted = 0;
    const onAbort = () => aborted++;
    for (let index = 0; index < count; index++) {
      void pass("host.test", jobs[index % jobs.length].signal).catch(onAbort);
    }
    for (const job of jobs.reverse()) await job.abort("cancelled");
    await new Promise(setImmediate);
    if (aborted !== count) throw new Error(`${aborted} of ${count} were aborted.`);
    return count;
  },

  /** Every request is to a new host, so that each must be matched against the rules. */
  async "host rules"(create: Create, count: number) {
    const rules = Array.from({ length: count }, (_, rule) => [`*.site-${rule}.test`, NO_LIMIT]);
    const pass = create({ clock: new VirtualClock(), hosts: Object.fromEntries(rules) });
    for (let index = 0; index < RULED_REQUESTS; index++) {
      await pass(`host-${index}.site-${index % count}.test`);
    }
    return RULED_REQUESTS;
  },
};

export type Load = keyof typeof LOADS;

export const api = serve({
  async nanosecondsPerRequest(subject: Subject, load: Load, size: number) {
    gc();
    const startedAt = performance.now();
    const requests = await LOADS[load](SUBJECTS[subject], size);
    return (1e6 * (performance.now() - startedAt)) / requests;
  },
});
