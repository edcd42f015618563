import { expect } from "vitest";
import { allOk, failure, queued, reaches, refusal, started, volley } from "../support/checks.js";
import { ONE_TOKEN, QUICK_RETRIES, scenario, UNPACED } from "../support/scenario.js";
import { RESET } from "../support/server.js";

scenario("stats count attempts, robots.txt aside", async ({ serve, polite }) => {
  const server = await serve({ answer: [429, 500, 200, 200] });
  const client = await polite(QUICK_RETRIES);

  await client.request(server.url);
  await client.request(server.url);

  await reaches(() => client.yoink.stats().inFlight, 0);
  const counts = { total: 4, success: 2, rateLimited: 1, retried: 2, queued: 0, successRate: 0.5 };
  expect(client.yoink.stats()).toMatchObject(counts);
  expect(client.events.throttle).toMatchObject([{ host: server.host }]);
  expect(client.events.retry).toHaveLength(2);
});

scenario("a network error counts as failed", async ({ serve, polite }) => {
  const server = await serve({ answer: RESET });
  const client = await polite({ retry: false });

  await failure(client.request(server.url));

  expect(client.yoink.stats()).toMatchObject({ total: 1, success: 0, failed: 1 });
});

scenario("the wait event says where, why and how long, without the query", async (stage) => {
  const server = await stage.serve();
  const client = await stage.frozen({ respectRobots: false });
  await client.request(server.url);
  started(client.request(`${server.url}/page?key=secret`));

  await client.arriveAt(server, [0, 500]);

  const url = `${server.url}/page`;
  expect(client.events.wait).toMatchObject([{ host: server.host, url, reason: "rate", ms: 500 }]);
});

scenario("a listener that throws harms no request, and can unsubscribe", async (stage) => {
  const server = await stage.serve({ answer: [500, 200, 500, 200] });
  const client = await stage.polite(QUICK_RETRIES);
  let calls = 0;
  const unsubscribe = client.yoink.on("retry", () => {
    calls++;
    throw new Error("a faulty listener");
  });

  expect((await client.request(server.url)).status).toBe(200);
  unsubscribe();
  expect((await client.request(server.url)).status).toBe(200);

  expect(calls).toBe(1);
});

scenario("pause() holds requests that are already queued", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({});
  volley(client, server, 3);
  await client.arriveAt(server, [0]);

  client.yoink.pause(server.host, "8s");

  await client.arriveAt(server, [8000, 8500]);
});

scenario("configure() can slow requests that are already queued", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({});
  volley(client, server, 3);
  await client.arriveAt(server, [0]);

  client.yoink.configure({ requestsPerSecond: 0.5 });

  await client.arriveAt(server, [2000, 4000]);
});

scenario("close() drains for as long as it is told, then rejects", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({ requestsPerSecond: 1 });
  const early = volley(client, server, 2);
  await client.arriveAt(server, [0]);
  const late = refusal(client.request(server.url));
  await queued(client, 2);

  const closed = client.yoink.close({ drain: "1.5s" });
  await client.arriveAt(server, [1000]);
  await client.clock.advance(500);
  await closed;

  expect(await early).toEqual(allOk(2));
  expect(await late).toMatchObject({ code: "YOINK_CLOSED", host: server.host, sent: false });
  expect((await refusal(client.request(server.url))).code).toBe("YOINK_CLOSED");
  expect(server.requests).toHaveLength(2);
});

scenario("close() resolves as soon as the queue has drained", async ({ serve, polite }) => {
  const server = await serve();
  const client = await polite(ONE_TOKEN);
  await client.request(server.url);
  const statuses = volley(client, server, 2);
  await queued(client, 2);
  client.yoink.configure({ requestsPerSecond: 20 });

  await client.yoink.close({ drain: "1h" });

  expect(await statuses).toEqual(allOk(2));
});

scenario("explain() says when and why, and spends nothing", async ({ serve, frozen }) => {
  const server = await serve({ robots: "User-agent: *\nCrawl-delay: 30" });
  const client = await frozen(UNPACED);
  await client.yoink.explain(server.url);
  await client.request(server.url);

  const { readyAt, reason } = await client.yoink.explain(server.url);

  expect([Number(readyAt), reason]).toEqual([client.clock.wallNow() + 30_000, "crawl_delay"]);
  expect(server.requests).toHaveLength(1);
});
