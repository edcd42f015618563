import { afterAll, describe, expect, test } from "vitest";
import { allOk, expectPaced, times } from "../support/checks.js";
import { SILENCE, startServer } from "../support/server.js";
import { useStoreKinds } from "./support/places.js";
import { createFleet } from "./support/workers.js";

const FAST = { requestsPerSecond: 1_000, burstSize: 100 };
const SLOW_TO_START = { timeout: 60_000 };

const fleet = createFleet();
afterAll(() => fleet.close());

for (const kind of useStoreKinds()) {
  describe.skipIf(kind.isMissing).concurrent(`workers on ${kind.name}`, SLOW_TO_START, () => {
    async function setUp({ onTestFinished }, options, serverOptions = {}) {
      const server = await startServer(serverOptions);
      onTestFinished(() => server.close());
      const place = kind.newPlace();
      return { server, start: (more = {}) => fleet.start({ place, options, ...more }) };
    }

    test("fetch robots.txt once, and keep its Crawl-delay together", async (context) => {
      const robots = { body: "User-agent: *\nCrawl-delay: 0.1", delayMs: 200 };
      const { server, start } = await setUp(context, FAST, { robots });
      const workers = await Promise.all(times(4, () => start()));
      const from = performance.now();
      const statuses = await Promise.all(workers.map((w) => w.get([server.url, server.url])));

      expect(statuses.flat()).toEqual(allOk(8));
      expect(server.robotsRequests).toHaveLength(1);
      expectPaced(server.requests, from + 200, 100);
    });

    test("all pause when one gets a 429, and so does one started later", async (context) => {
      const answer = [{ status: 429, headers: { "retry-after": "3600" } }, 200];
      const { server, start } = await setUp(context, { ...FAST, maxHold: "1m" }, { answer });
      const [first, second] = await Promise.all([start(), start()]);
      expect(await first.get([server.url])).toEqual([429]);
      await first.kill();

      expect(await second.get([server.url])).toEqual(["YOINK_DEFERRED"]);
      expect(await (await start()).get([server.url])).toEqual(["YOINK_DEFERRED"]);
      expect(server.requests).toHaveLength(1);
    });

    test("get back the slots of one that is killed", async (context) => {
      const options = { ...FAST, maxConcurrencyPerHost: 2 };
      const { server, start } = await setUp(context, options, { answer: [SILENCE, SILENCE, 200] });
      const [doomed, heir] = await Promise.all([start(), start()]);
      const from = performance.now();
      doomed.get([server.url, server.url]).catch(() => {});
      await server.received(2);
      const inherited = heir.get([server.url, server.url]);
      await doomed.kill();

      expect(await inherited).toEqual(allOk(2));
      expect(server.requests[2].at - from).toBeGreaterThanOrEqual(5_000);
    });

    test("hold the shared rate though their clocks differ by minutes", async (context) => {
      const { server, start } = await setUp(context, { requestsPerSecond: 20 });
      const workers = await Promise.all([-300_000, 0, 420_000].map((skewMs) => start({ skewMs })));
      const from = performance.now();
      const statuses = await Promise.all(workers.map((w) => w.get(times(6, () => server.url))));

      expect(statuses.flat()).toEqual(allOk(18));
      expectPaced(server.requests, from, 50);
    });
  });
}
