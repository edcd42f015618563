// Two instances with a store each, on the same file or prefix, are two runs to the store.
import { setTimeout as sleep } from "node:timers/promises";
import { RateLimiter } from "@yoink/core";
import { createFetch } from "@yoink/fetch";
import { describe, expect, test } from "vitest";
import { expectPaced, refusal, times } from "../support/checks.js";
import { startServer } from "../support/server.js";
import { useStoreKinds } from "./support/places.js";

const FAST = { requestsPerSecond: 1_000, burstSize: 100 };

const volley = (runs, server, count) =>
  Promise.all(runs.flatMap((run) => times(count, async () => (await run(server.url)).text())));

for (const kind of useStoreKinds()) {
  describe.skipIf(kind.isMissing).concurrent(kind.name, () => {
    async function setUp({ onTestFinished }, options, serverOptions = {}) {
      const server = await startServer(serverOptions);
      onTestFinished(() => server.close());
      const place = kind.newPlace();
      const newRun = (more = {}) => {
        const run = createFetch({ ...FAST, ...options, ...more, store: kind.open(place) });
        run.yoink.on("warning", () => {});
        return run;
      };
      return { server, place, newRun, a: newRun(), b: newRun() };
    }

    test("runs share a bucket", async (context) => {
      const { server, a, b } = await setUp(context, { requestsPerSecond: 20, burstSize: 1 });
      const from = performance.now();
      await volley([a, b], server, 5);
      expectPaced(server.requests, from, 50);
    });

    test("runs in different places share nothing", async (context) => {
      const { server, a } = await setUp(context, {});
      await a.yoink.pause(server.host, "1h");
      const other = createFetch({ store: kind.open(kind.newPlace()) });
      expect((await other(server.url)).status).toBe(200);
    });

    test("limiters share a bucket for each key", async () => {
      const place = kind.newPlace();
      const options = { requestsPerSecond: 0.001 };
      const [a, b] = times(2, () => new RateLimiter({ ...options, store: kind.open(place) }));
      await a.acquire("one");
      await b.acquire("two");
      await expect(b.acquire("one", { signal: AbortSignal.timeout(300) })).rejects.toThrow();
    });

    test("a caller who aborts while the store decides takes no token", async () => {
      const store = kind.open(kind.newPlace());
      const limiter = new RateLimiter({ requestsPerSecond: 0.001, store });
      const controller = new AbortController();
      const aborted = limiter.acquire("key", { signal: controller.signal });
      controller.abort("gone");
      await expect(aborted).rejects.toBe("gone");
      await expect(limiter.acquire("key")).resolves.toBeUndefined();
    });

    test("runs share a window", async (context) => {
      const { server, a, b } = await setUp(context, { limits: [{ limit: 4, per: "1h" }] });
      await volley([a, b], server, 2);
      const { reason, readyAt } = await b.yoink.explain(server.url);
      expect(reason).toBe("limit");
      expect(readyAt.getTime() - Date.now()).toBeGreaterThan(3_500_000);
    });

    test("a spent quota holds every run", async (context) => {
      const answer = { headers: { "ratelimit-remaining": "0", "ratelimit-reset": "600" } };
      const { server, a, b } = await setUp(context, { maxHold: "1m" }, { answer });
      await volley([a], server, 1);
      await a.yoink.close();
      expect(await refusal(b(server.url))).toMatchObject({
        code: "YOINK_DEFERRED",
        reason: "quota",
      });
    });

    test("a rate that one run learns slows the next", async (context) => {
      const options = { requestsPerSecond: 50, burstSize: 1, retry: false };
      const { server, a, b } = await setUp(context, options, { answer: [200, 200, 200, 429] });
      for (let i = 0; i < 4; i++) await volley([a], server, 1);
      await a.yoink.close();
      const learned = (await a.yoink.explain(server.url)).rules.rate;
      expect(learned).toBeLessThan(50);
      expect((await b.yoink.explain(server.url)).rules.rate).toBe(learned);
    });

    test("failures in two runs open one circuit, and one probe closes it", async (context) => {
      const options = { retry: false, circuitBreaker: { threshold: 2, timeout: "3s" } };
      const { server, a, b, newRun } = await setUp(context, options, { answer: [500, 500, 200] });
      await volley([a], server, 1);
      await a.yoink.close();
      await volley([b], server, 1);
      const c = newRun();
      expect((await refusal(c(server.url))).code).toBe("YOINK_CIRCUIT_OPEN");

      await sleep(3_000);
      await volley([c], server, 1);
      await c.yoink.close();
      await volley([b], server, 3);
      expect(server.requests).toHaveLength(6);
    });

    test("maxConcurrencyPerHost counts every run", async (context) => {
      const answer = { delayMs: 60 };
      const { server, a, b } = await setUp(context, { maxConcurrencyPerHost: 2 }, { answer });
      await volley([a, b], server, 5);
      expect(server.peakConcurrency).toBeLessThanOrEqual(2);
    });

    test("a run with an endless queue lets another have a slot", async (context) => {
      const answer = { delayMs: 20 };
      const { server, a, b } = await setUp(context, { maxConcurrencyPerHost: 1 }, { answer });
      let isServed = false;
      const keepQueued = async () => {
        while (!isServed) await volley([a], server, 1);
      };
      const backlog = Promise.all(times(4, keepQueued));
      await server.received(2);
      await (await b(`${server.url}/other`)).text();
      isServed = true;
      await backlog;
      expect(server.paths).toContain("/other");
      expect(server.peakConcurrency).toBe(1);
    });

    test("a slot outlasts its lease while the request lasts", async (context) => {
      const answer = [{ delayMs: 6_500 }, 200];
      const { server, a, b } = await setUp(context, { maxConcurrencyPerHost: 1 }, { answer });
      await volley([a, b], server, 1);
      expect(server.peakConcurrency).toBe(1);
    });

    test("maxConcurrency counts one run alone", async (context) => {
      const answer = () => server.received(2).then(() => 200);
      const { server, a, b } = await setUp(context, { maxConcurrency: 1 }, { answer });
      await volley([a, b], server, 1);
      expect(server.peakConcurrency).toBe(2);
    });

    test("a global recrawl defers the next run, and a local one does not", async (context) => {
      const { server, newRun } = await setUp(context, {});
      const runWith = (scope) =>
        newRun({ policies: [{ kind: "recrawl", params: { minimum_delay: "72h", scope } }] });
      await volley([runWith("global"), runWith("local")], server, 1);
      await volley([runWith("local")], server, 1);
      expect(await refusal(runWith("global")(server.url))).toMatchObject({
        code: "YOINK_DEFERRED",
        reason: "recrawl",
      });
      expect(server.requests).toHaveLength(3);
    });

    test("a global Crawl-delay holds the next run, and a local one does not", async (context) => {
      const robots = "User-agent: *\nCrawl-delay: 600";
      const { server, newRun } = await setUp(context, { maxHold: "1m" }, { robots });
      const runWith = (scope) => newRun({ policies: [{ kind: "robots_txt", params: { scope } }] });
      await volley([runWith("global"), runWith("local"), runWith("local")], server, 1);
      expect((await refusal(runWith("global")(server.url))).reason).toBe("crawl_delay");
      expect(server.robotsRequests).toHaveLength(1);
    });

    test("explain uses the robots.txt that another run has fetched", async (context) => {
      const robots = "User-agent: *\nDisallow: /private";
      const { server, a, b } = await setUp(context, {}, { robots });
      await volley([a], server, 1);
      const { rules } = await b.yoink.explain(`${server.url}/private`);
      expect(rules.robots).toMatchObject({ state: "read", allowed: false });
      expect(server.robotsRequests).toHaveLength(1);
    });

    test("no secret is stored", async (context) => {
      const options = {
        key: ({ headers }) => headers.get("x-tenant"),
        maxConcurrencyPerHost: 2,
        limits: [{ limit: 10, per: "1h" }],
        retry: false,
        circuitBreaker: true,
        policies: [{ kind: "recrawl", params: { scope: "global" } }],
        hosts: { "127.0.0.1": { credentials: { header: "Authorization", values: ["SECRET-a"] } } },
      };
      const answer = [200, 500, { status: 429, headers: { "retry-after": "600" } }];
      const { server, place, a } = await setUp(context, options, { answer });
      const headers = { "x-tenant": "SECRET-b" };
      for (const page of [1, 2, 3])
        await a(`${server.url}/SECRET-c/${page}?t=SECRET-d`, { headers });
      await a.yoink.pause("SECRET-b", "1h");
      await a.yoink.close();

      const stored = await kind.dump(place);
      for (const space of ["visited", "user-pause", "circuit"]) expect(stored).toContain(space);
      expect(stored).not.toMatch(/secret|127\.0\.0\.1/i);
    });
  });
}
