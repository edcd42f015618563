import { VirtualClock } from "@yoink/core/testing";
import { createFetch } from "@yoink/fetch";
import { expect, test } from "vitest";

test("a wrapper's own request to the same host is paced, and does not wait on its caller's slot", async () => {
  const clock = new VirtualClock();
  const arrivals = [];
  const inner = createFetch({ clock, maxConcurrency: 1, respectRobots: false }, async (url) => {
    arrivals.push([String(url), clock.now()]);
    return new Response(null);
  });
  const outer = createFetch(inner.yoink, async (url, init) => {
    await inner("https://api.test/token");
    return inner(`${url}?signed`, init);
  });

  const response = outer("https://api.test/data");
  await clock.advance(5_000);

  expect((await response).status).toBe(200);
  expect(arrivals).toEqual([
    ["https://api.test/token", 500],
    ["https://api.test/data?signed", 500],
  ]);
  expect(inner.yoink.stats().total).toBe(2);
});
