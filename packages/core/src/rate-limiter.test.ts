import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { RateLimiter } from "./index.js";
import { VirtualClock } from "./testing.js";

function limiterWith(options) {
  const clock = new VirtualClock();
  const limiter = new RateLimiter({ ...options, clock });
  const releasedAt = (key, acquireOptions) =>
    limiter.acquire(key, acquireOptions).then(() => clock.now());
  const after = async (ms, releases) => {
    await clock.advance(ms);
    return Promise.all(releases);
  };
  return { clock, limiter, releasedAt, after };
}

const times = (count, start) => Array.from({ length: count }, () => start());

test("by default two leave a second, the first at once", async () => {
  const { clock, releasedAt, after } = limiterWith({});
  expect(await after(5_000, times(4, releasedAt))).toEqual([0, 500, 1_000, 1_500]);
  expect(clock.pendingTimers).toBe(0);
});

test("the bucket starts full, and refills no further than its size", async () => {
  const { releasedAt, after } = limiterWith({ requestsPerSecond: 10, burstSize: 2 });
  expect(await after(60_000, times(3, releasedAt))).toEqual([0, 0, 100]);
  expect(await after(1_000, times(3, releasedAt))).toEqual([60_000, 60_000, 60_100]);
});

test("requestDelay is a floor on each wait, and not a gap", async () => {
  const together = limiterWith({ requestsPerSecond: 5, requestDelay: 500 });
  expect(await together.after(2_000, times(3, together.releasedAt))).toEqual([500, 700, 900]);

  const { releasedAt, after } = limiterWith({ requestsPerSecond: 5, requestDelay: "0.5s" });
  const inTurn = async () => [await releasedAt(), await releasedAt(), await releasedAt()];
  expect(await after(2_000, [inTurn()])).toEqual([[500, 1_000, 1_500]]);
});

test.each([
  ["https://Shop.test./a", "http://shop.test/b?c", true],
  ["https://shop.test:443/", "shop.test", true],
  ["https://bücher.test/", new URL("https://xn--bcher-kva.test/"), true],
  ["https://shop.test:8443/", "https://shop.test/", false],
  ["https://docs.python.org/", "https://python.org/", false],
  ["Tenant", "tenant", false],
  ["jobs:1", "jobs:2", false],
])("%s and %s share a bucket: %s", (first, second, isShared) => {
  const { limiter } = limiterWith({});
  expect(limiter.tryAcquire(first)).toBe(true);
  expect(limiter.tryAcquire(second)).toBe(!isShared);
});

test("tryAcquire never takes a token that a waiter is due", async () => {
  const { clock, limiter, releasedAt, after } = limiterWith({});
  const releases = times(2, releasedAt);
  await clock.advance(0);
  clock.stall(600);
  expect(limiter.tryAcquire()).toBe(false);
  expect(await after(0, releases)).toEqual([0, 600]);
});

test("a stall is followed by no clump", async () => {
  const { clock, releasedAt, after } = limiterWith({ requestsPerSecond: 10 });
  const releases = times(5, releasedAt);
  await clock.advance(150);
  clock.stall(550);
  expect(await after(1_000, releases)).toEqual([0, 100, 700, 800, 900]);
});

test.each([
  [100, 1],
  [2_000, 5],
])("at %i a second, a late timer releases %i", async (requestsPerSecond, expected) => {
  const { clock, limiter } = limiterWith({ requestsPerSecond });
  let released = -1;
  times(50, () => limiter.acquire().then(() => released++));
  await clock.advance(0);
  clock.stall(100);
  await clock.advance(0);
  expect(released).toBe(expected);
});

test("higher priority goes first, and a costly waiter is not overtaken by cheap ones", async () => {
  const { releasedAt, after } = limiterWith({ requestsPerSecond: 10, burstSize: 3 });
  const releases = [{ cost: 3 }, { cost: 3 }, {}, { priority: 1 }].map((options) =>
    releasedAt("k", options),
  );
  expect(await after(1_000, releases)).toEqual([0, 400, 500, 100]);
});

test("aborted waiters take no token, and leave no listener", async () => {
  const { limiter, releasedAt, after } = limiterWith({});
  const controller = new AbortController();
  const { signal } = controller;
  await limiter.acquire("k");
  const aborted = times(10, () => limiter.acquire("k", { signal }).catch((error) => error));
  const next = releasedAt("k");
  expect(getEventListeners(signal, "abort")).toHaveLength(1);

  controller.abort("enough");

  expect(await after(1_000, [...aborted, next])).toEqual([...times(10, () => "enough"), 500]);
  expect(getEventListeners(signal, "abort")).toHaveLength(0);
  await expect(limiter.acquire("k", { signal })).rejects.toBe("enough");
  expect(limiter.tryAcquire("k")).toBe(true);
});

test.each([
  [{ cost: 2 }, /costs 2 but burstSize is 1/],
  [{ cost: Number.NaN }, /cost must be a finite number/],
  [{ priorty: 1 }, /Did you mean "priority"/],
])("acquire rejects %o at once", async (options, message) => {
  const rejection = limiterWith({}).limiter.acquire("k", options);
  await expect(rejection).rejects.toMatchObject({
    code: "YOINK_CONFIG",
    message: expect.stringMatching(message),
  });
});
