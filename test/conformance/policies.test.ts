import { expect } from "vitest";
import { queued, refusal, runClock, settle, started, times, volley } from "../support/checks.js";
import { scenario, UNPACED } from "../support/scenario.js";

const HOUR_MS = 3_600_000;

const recrawl = (minimum_delay: string) =>
  ({ ...UNPACED, policies: [{ kind: "recrawl", params: { minimum_delay } }] }) as const;

const robotsTxt = (default_delay: string | [string, string]) =>
  ({ ...UNPACED, policies: [{ kind: "robots_txt", params: { default_delay } }] }) as const;

const offPeak = (params: { from: string; to: string; time_zone: string }) =>
  ({ ...UNPACED, policies: [{ kind: "off_peak", params }] }) as const;

scenario("robots_txt prefers a Crawl-delay to default_delay", async ({ serve, frozen }) => {
  const silent = await serve();
  const declaring = await serve({ robots: "User-agent: *\nCrawl-delay: 2" });
  const client = await frozen(robotsTxt("10s"));

  volley(client, silent, 2);
  await client.arriveAt(silent, [0, 10_000]);
  volley(client, declaring, 2);
  await client.arriveAt(declaring, [0, 2000]);
});

scenario("a default_delay range is drawn for each request", async ({ serve, frozen }) => {
  const client = await frozen(robotsTxt(["2s", "4s"]));
  const instants: number[] = [];
  const server = await serve({ answer: () => instants.push(client.clock.now()) && 200 });
  await client.request(server.url);

  await runClock(client, volley(client, server, 12), 250);

  const gaps = instants.slice(1).map((at, index) => at - instants[index]);
  expect(Math.min(...gaps)).toBeGreaterThanOrEqual(2000 - 250);
  expect(Math.max(...gaps)).toBeLessThanOrEqual(4000 + 250);
  expect(new Set(gaps).size).toBeGreaterThan(1);
});

scenario("a URL deferred by recrawl does not block the next", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen(recrawl("1h"));
  await client.request(`${server.url}/seen`);
  started(client.request(`${server.url}/seen#fragment`));
  await queued(client, 1);

  await client.request(`${server.url}/new`);

  await client.arriveAt(server, [0, 0, HOUR_MS]);
  expect(server.paths.map((path) => path.split("#")[0])).toEqual(["/seen", "/new", "/seen"]);
});

scenario("two calls at once for one new URL make one visit", async ({ serve, polite }) => {
  const server = await serve({ answer: { delayMs: 50 } });
  const client = await polite(recrawl("72h"));

  const results = await Promise.allSettled(times(2, () => client.request(server.url)));

  expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  expect(await refusal(client.request(server.url))).toMatchObject({
    code: "YOINK_DEFERRED",
    reason: "recrawl",
    retryAt: expect.any(Date),
  });
  expect(server.requests).toHaveLength(1);
});

scenario("recrawl counts neither a failed visit nor a POST", async ({ serve, frozen }) => {
  const server = await serve({ answer: [500, 200] });
  const client = await frozen({ ...recrawl("72h"), retry: false });

  for (const method of ["GET", "POST", "GET", "POST"]) await client.request(server.url, { method });

  expect((await refusal(client.request(server.url))).reason).toBe("recrawl");
  expect(server.requests).toHaveLength(4);
});

scenario("off_peak holds requests for hours, until its window opens", async ({ serve, frozen }) => {
  const server = await serve();
  const night = offPeak({ from: "22:00", to: "02:00", time_zone: "Asia/Tokyo" });
  const client = await frozen(night, Date.parse("2030-06-03T17:00:00+09:00"));
  volley(client, server, 1);
  await client.arriveAt(server, [5 * HOUR_MS]);

  await client.clock.advance(3 * HOUR_MS);

  expect((await client.request(server.url)).status, "after midnight").toBe(200);
});

scenario("off_peak follows a clock change", async ({ serve, frozen }) => {
  const server = await serve();
  const morning = offPeak({ from: "04:00", to: "06:00", time_zone: "America/New_York" });
  const client = await frozen(morning, Date.parse("2030-03-10T00:00:00-05:00"));
  volley(client, server, 1);

  await client.arriveAt(server, [3 * HOUR_MS]);
});

scenario("a policy is asked again when the request could leave", async ({ serve, frozen }) => {
  const server = await serve();
  const closing = offPeak({ from: "02:00", to: "06:00", time_zone: "UTC" });
  const options = { ...closing, requestsPerSecond: 0.1, burstSize: 1 };
  const client = await frozen(options, Date.parse("2030-06-03T05:59:55Z"));
  volley(client, server, 2);

  await client.arriveAt(server, [0, 20 * HOUR_MS + 5000]);
});

scenario("a user's policy allows, defers and denies", async ({ serve, frozen }) => {
  const server = await serve();
  let opensAt: number;
  const curfew = {
    name: "curfew",
    check({ url }, { now }) {
      if (url.pathname === "/never") return { kind: "deny", message: "Not this one." };
      if (url.pathname !== "/later" || now >= opensAt) return { kind: "allow" };
      return { kind: "defer", until: opensAt, blocks: "request" };
    },
  };
  const client = await frozen({ ...UNPACED, policies: [curfew] });
  opensAt = client.clock.now() + 5000;
  started(client.request(`${server.url}/later`));

  const error = await refusal(client.request(`${server.url}/never`));
  await client.request(`${server.url}/now`);
  await settle();

  expect(error).toMatchObject({ code: "YOINK_DENIED", reason: "curfew", sent: false });
  await client.arriveAt(server, [0, 5000]);
  expect(server.paths).toEqual(["/now", "/later"]);
  expect(client.events.wait).toContainEqual(expect.objectContaining({ reason: "curfew" }));
});
