import { VirtualClock } from "@yoink/core/testing";
import { createFetch } from "@yoink/fetch";
import { expect, test, vi } from "vitest";

// Each of these may match any path that has the digits, so none can be dismissed unread.
const RULES = Array.from({ length: 3_000 }, (_, rule) => `Disallow: /*-${rule}-`);
const page = (name) => `https://shop.test/0123456789-${name}-`;

function shop(disallow) {
  const clock = new VirtualClock();
  const sent = [];
  const warnings = [];
  const options = { clock, robots: { disallow }, requestsPerSecond: 1_000, burstSize: 100 };
  const fetch = createFetch(options, async (url) => {
    if (url.endsWith("/robots.txt")) return new Response(["User-agent: *", ...RULES].join("\n"));
    sent.push(url);
    return new Response();
  });
  fetch.yoink.on("warning", ({ message }) => warnings.push(message));
  async function settle(calls) {
    const results = [];
    void Promise.allSettled(calls).then((settled) => results.push(...settled));
    while (results.length === 0) await clock.advance(0);
    return results;
  }
  return { clock, sent, warnings, fetch, settle };
}

test("slow checks take turns, and their requests leave in order or are refused", async () => {
  const { clock, sent, fetch, settle } = shop("enforce");
  await settle([fetch("https://shop.test/")]);
  const setTimer = vi.spyOn(clock, "setTimer");

  const results = await settle(["a", 2_999, "b", "c"].map((name) => fetch(page(name))));

  expect(results.map(({ reason }) => reason?.code)).toEqual([
    undefined,
    "YOINK_DISALLOWED",
    undefined,
    undefined,
  ]);
  expect(sent.slice(1)).toEqual(["a", "b", "c"].map(page));
  expect(setTimer.mock.calls.filter(([, delayMs]) => delayMs === 0).length).toBeGreaterThan(12);
});

test("an abort during a slow check lets the next request go", async () => {
  const { sent, fetch, settle } = shop("enforce");
  await settle([fetch("https://shop.test/")]);
  const controller = new AbortController();

  const calls = [fetch(page("a"), { signal: controller.signal }), fetch(page("b"))];
  controller.abort();

  expect((await settle(calls))[0].reason.name).toBe("AbortError");
  expect(sent.slice(1)).toEqual([page("b")]);
});

test("a slow check delays its warning, not its request", async () => {
  const { clock, sent, warnings, fetch, settle } = shop("warn");
  await settle([fetch("https://shop.test/")]);

  await fetch(page(2_999));
  expect([sent.length, warnings]).toEqual([2, []]);

  while (warnings.length === 0) await clock.advance(0);
  expect(warnings).toEqual([expect.stringContaining(`disallows ${page(2_999)}`)]);
});
