interface Bucket {
  /** When it will be full again. */
  fullAt: number;
  waiters: (() => void)[] | undefined;
}

const LATENESS_CREDIT_MS = 1;

/**
 * The least that a keyed token bucket can do, to show what is reachable: no cancellation,
 * priorities, eviction or URL parsing, and a timer for each key that has a queue.
 */
export function createFloor(limit: number, intervalMs: number): (key: string) => Promise<void> {
  const stepMs = intervalMs / limit;
  const buckets = new Map<string, Bucket>();
  const granted = Promise.resolve();

  /** Charges the bucket and returns 0, or returns the wait. */
  function take(bucket: Bucket, creditMs: number): number {
    const now = performance.now();
    const waitMs = bucket.fullAt + stepMs - intervalMs - now;
    if (waitMs > 0) return waitMs;
    bucket.fullAt = Math.max(bucket.fullAt, now - creditMs) + stepMs;
    return 0;
  }

  function release(bucket: Bucket, waiters: (() => void)[], from: number): void {
    for (let next = from; next < waiters.length; next++) {
      const waitMs = take(bucket, LATENESS_CREDIT_MS);
      if (waitMs > 0) return void setTimeout(release, waitMs, bucket, waiters, next);
      waiters[next]();
    }
    bucket.waiters = undefined;
  }

  return (key) => {
    let bucket = buckets.get(key);
    if (bucket === undefined) {
      bucket = { fullAt: -Infinity, waiters: undefined };
      buckets.set(key, bucket);
    }
    if (bucket.waiters === undefined) {
      const waitMs = take(bucket, 0);
      if (waitMs === 0) return granted;
      bucket.waiters = [];
      setTimeout(release, waitMs, bucket, bucket.waiters, 0);
    }
    const { waiters } = bucket;
    return new Promise((resolve) => waiters.push(resolve));
  };
}
