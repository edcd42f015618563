// Core and the fetch adapter outside Node. The flags below are the table in docs/runtimes.md.
import { describe, expect, onTestFinished, test } from "vitest";
import { type Answer, type RecordingServer, startServer } from "../support/server.js";
import { hasChromium, inChromium, inProcess } from "./runners.js";

const RUNTIMES = [
  { name: "Bun", perform: inProcess("bun", "--no-install"), isBrowser: false, seesBodyEnd: false },
  {
    name: "Deno",
    perform: inProcess("deno", "run", "--allow-net=127.0.0.1"),
    isBrowser: false,
    seesBodyEnd: true,
  },
  { name: "Chromium", perform: inChromium, isBrowser: true, seesBodyEnd: false },
];

const UNPACED = { requestsPerSecond: 1000, burstSize: 1000 };
const CORS = { "access-control-allow-origin": "*", "access-control-expose-headers": "*" };
const OK = { status: 200, redirected: false };

type Plan = Exclude<Answer, number>;
const shared = (plan: Plan): Plan =>
  "write" in plan ? plan : { ...plan, headers: { ...CORS, ...plan.headers } };

async function serve(answers: Plan[] = [{}], robots: Answer = shared({ status: 404 })) {
  const server = await startServer({ answer: answers.map(shared), robots });
  onTestFinished(() => server.close());
  return Object.assign(server, { urls: [1, 2, 3].map((page) => `${server.url}/${page}`) });
}

/** Timed from robots.txt, which comes first, so a busy machine can only lengthen each span. */
function expectSpaced({ requests, robotsRequests }: RecordingServer, gapMs: number): void {
  expect(requests).toHaveLength(3);
  for (const [index, { at }] of requests.entries()) {
    expect(at - robotsRequests[0].at).toBeGreaterThanOrEqual(index * (gapMs - 5));
  }
}

for (const { name, perform, isBrowser, seesBodyEnd } of RUNTIMES) {
  describe.skipIf(isBrowser && !hasChromium)(name, () => {
    test.each(["limiter", "atOnce"] as const)("%s: requests are paced", async (job) => {
      const server = await serve();
      const results = await perform({ job, options: { requestsPerSecond: 4 }, urls: server.urls });
      expect(results).toEqual(["/1", "/2", "/3"].map((body) => ({ ...OK, body })));
      expectSpaced(server, 250);
    });

    test.each(["atOnce", "asRequest"] as const)("%s: a 429 is waited out", async (job) => {
      const server = await serve([{ status: 429, headers: { "retry-after": "1" } }, {}]);
      const init = { method: "POST", body: "order" };
      const options = { ...UNPACED, retry: { baseDelay: 1, jitter: 0 } };
      expect(await perform({ job, options, urls: [server.url], init })).toMatchObject([OK]);
      const [refused, repeated] = server.requests;
      expect(repeated.at - refused.answeredAt).toBeGreaterThanOrEqual(995);
      expect(server.requests.map(({ body }) => String(body))).toEqual(["order", "order"]);
    });

    test("redirects are followed, and each hop is paced unless fetch hides it", async () => {
      const to = (location: string) => ({ status: 302, headers: { location } });
      const server = await serve([to("/next"), to("/end"), {}]);
      const options = { requestsPerSecond: isBrowser ? 1 / 600 : 4 };
      const results = await perform({ options, urls: [server.url] });
      expect(results).toEqual([{ status: 200, redirected: true, body: "/end" }]);
      if (!isBrowser) expectSpaced(server, 250);
    });

    test("robots.txt's Crawl-delay and Disallow are obeyed", async () => {
      const body = "User-agent: *\nCrawl-delay: 0.3\nDisallow: /private";
      const server = await serve([{}], shared({ body }));
      const options = { ...UNPACED, robots: { disallow: "enforce" } };
      const results = await perform({ options, urls: [...server.urls, `${server.url}/private`] });
      expect(results).toMatchObject([OK, OK, OK, { error: "YOINK_DISALLOWED" }]);
      expectSpaced(server, 300);
    });

    test("requests still go, paced, when robots.txt and Retry-After lack CORS headers", async () => {
      const headers = { "retry-after": "0", "access-control-expose-headers": "" };
      const server = await serve([{}, { status: 429, headers }, {}], { body: "" });
      const options = { requestsPerSecond: 4, retry: { baseDelay: 20, jitter: 0 } };
      expect(await perform({ options, urls: server.urls.slice(1) })).toMatchObject([OK, OK]);
      expectSpaced(server, 250);
    });

    test(`a slot lasts until the ${seesBodyEnd ? "body ends" : "headers arrive"}`, async () => {
      const slowBody: Plan = {
        write(response) {
          response.writeHead(200, CORS).write("first");
          setTimeout(() => response.end("last"), 300);
        },
      };
      const server = await serve([seesBodyEnd ? slowBody : { delayMs: 300 }]);
      const options = { ...UNPACED, maxConcurrency: 1 };
      expect(await perform({ options, urls: server.urls })).toMatchObject([OK, OK, OK]);
      expect(server.peakConcurrency).toBe(1);
    });

    test("the cache answers a repeat", async () => {
      const server = await serve([{ body: "kept" }]);
      const options = { ...UNPACED, cache: true };
      const results = await perform({ job: "inTurn", options, urls: [server.url, server.url] });
      expect(results).toEqual(Array(2).fill({ ...OK, body: "kept" }));
      expect(server.requests).toHaveLength(1);
    });

    test("a signal ends a wait", async () => {
      const server = await serve();
      const options = { requestsPerSecond: 1 / 600 };
      const results = await perform({ job: "abandon", options, urls: server.urls });
      expect(results).toMatchObject([OK, { error: "TimeoutError" }]);
      expect(server.paths).toEqual(["/1"]);
    });

    test("a request inside schedule shares its slot, given AsyncLocalStorage", async () => {
      const server = await serve();
      const options = { ...UNPACED, maxConcurrency: 1, maxWait: isBrowser ? "5s" : "1m" };
      const results = await perform({ job: "nested", options, urls: [server.url] });
      expect(results).toMatchObject([isBrowser ? { error: "YOINK_WAIT_TIMEOUT" } : OK]);
    });

    test("proxies are used, or else refused: never bypassed", async () => {
      const [server, proxy] = [await serve(), await serve()];
      const options = { ...UNPACED, respectRobots: false, proxies: [proxy.url] };
      const results = await perform({ options, urls: [server.url] });
      expect(results).toMatchObject([name === "Bun" ? OK : { error: "YOINK_CONFIG" }]);
      expect(server.requests).toEqual([]);
    });
  });
}
