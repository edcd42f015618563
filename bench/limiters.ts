import { createFloor } from "./floor.js";

export type Acquire = (key: string) => Promise<unknown>;

/** Makes a limiter that lets `limit` calls for each key through in every `intervalMs`. */
export type Create = (limit: number, intervalMs: number) => Acquire;

const nothing = (): void => {};

/** For the peers that have no keys of their own. */
function perKey<Limiter>(create: () => Limiter): (key: string) => Limiter {
  const limiters = new Map<string, Limiter>();
  return (key) => {
    let limiter = limiters.get(key);
    if (limiter === undefined) {
      limiter = create();
      limiters.set(key, limiter);
    }
    return limiter;
  };
}

/** Each loads only its own library. The peers go by their names on npm. */
export const LIMITERS = {
  async yoink() {
    const { RateLimiter } = await import("@yoink/core");
    return (limit, intervalMs) => {
      const requestsPerSecond = (1_000 * limit) / intervalMs;
      const limiter = new RateLimiter({ requestsPerSecond, burstSize: limit });
      return (key) => limiter.acquire(key);
    };
  },

  floor: async () => createFloor,

  async "p-throttle"() {
    const { default: pThrottle } = await import("p-throttle");
    return (limit, interval) => {
      const throttled = perKey(() => pThrottle({ limit, interval })(nothing));
      return (key) => throttled(key)();
    };
  },

  async limiter() {
    const { TokenBucket } = await import("limiter");
    return (limit, interval) => {
      const bucketOf = perKey(() => {
        const bucket = new TokenBucket({ bucketSize: limit, tokensPerInterval: limit, interval });
        // The others start full.
        bucket.content = limit;
        return bucket;
      });
      return (key) => bucketOf(key).removeTokens(1);
    };
  },

  async "rate-limiter-flexible"() {
    const { RateLimiterMemory, RateLimiterQueue } = await import("rate-limiter-flexible");
    return (points, intervalMs) => {
      const memory = new RateLimiterMemory({ points, duration: intervalMs / 1_000 });
      const queue = new RateLimiterQueue(memory);
      return (key) => queue.removeTokens(1, key);
    };
  },

  async "p-queue"() {
    const { default: PQueue } = await import("p-queue");
    return (intervalCap, interval) => {
      const queueOf = perKey(() => new PQueue({ intervalCap, interval }));
      return (key) => queueOf(key).add(nothing);
    };
  },

  async bottleneck() {
    const { default: Bottleneck } = await import("bottleneck");
    return (limit, intervalMs) => {
      const minTime = intervalMs / limit;
      // Any gap at all costs it a timer, so one too small to bind is left out.
      const group = new Bottleneck.Group({ minTime: minTime < 0.001 ? 0 : minTime });
      return (key) => group.key(key).schedule(async () => {});
    };
  },
} satisfies Record<string, () => Promise<Create>>;

export type LimiterName = keyof typeof LIMITERS;

export const LIMITER_NAMES = Object.keys(LIMITERS) as LimiterName[];
export const PEERS = LIMITER_NAMES.filter((name) => name !== "yoink" && name !== "floor");
