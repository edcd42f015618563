import { Readable } from "node:stream";
import { expect } from "vitest";
import { chainOf, failure, queued, refusal, shapeOf, volley } from "../support/checks.js";
import { ONE_TOKEN, QUICK_RETRIES, scenario, UNPACED } from "../support/scenario.js";
import { RESET, SILENCE } from "../support/server.js";

const JSON_POST = {
  method: "POST",
  headers: { "content-type": "application/json" },
  body: '{"name":"Zoë"}',
};

scenario("a permanent 503 gets three attempts, and the last body", async ({ serve, polite }) => {
  const server = await serve({ answer: (_arrival, index) => ({ status: 503, body: `#${index}` }) });
  const client = await polite(QUICK_RETRIES);

  expect(await client.request(server.url)).toMatchObject({ status: 503, body: "#2" });
  expect(server.requests).toHaveLength(3);
});

scenario("backoff doubles up to maxDelay", async ({ serve, frozen }) => {
  const server = await serve({ answer: 500 });
  const client = await frozen({ ...UNPACED, retry: { attempts: 5, jitter: 0, maxDelay: "5s" } });
  const statuses = volley(client, server, 1);

  await client.arriveAt(server, [0, 1000, 3000, 7000, 12_000]);

  expect(await statuses).toEqual([500]);
});

scenario("every retry takes a token", async ({ serve, frozen }) => {
  const server = await serve({ answer: [500, RESET, 200] });
  const client = await frozen({ ...QUICK_RETRIES, requestsPerSecond: 1, burstSize: 1 });
  const statuses = volley(client, server, 1);

  await client.arriveAt(server, [0, 1000, 2000]);

  expect(await statuses).toEqual([200]);
});

scenario("only transient statuses are retried", async ({ serve, polite }) => {
  const server = await serve({ answer: ({ path }) => Number(path.slice(1)) });
  const client = await polite(QUICK_RETRIES);
  const attempts = { 400: 1, 404: 1, 408: 3, 413: 1, 500: 3, 501: 1, 502: 3, 504: 3 };

  for (const [status, count] of Object.entries(attempts)) {
    expect((await client.request(`${server.url}/${status}`)).status).toBe(Number(status));
    expect(server.paths.filter((path) => path === `/${status}`)).toHaveLength(count);
  }
});

scenario("a JSON POST that gets a 429 arrives twice, byte for byte", async ({ serve, polite }) => {
  const server = await serve({ answer: [429, 200] });
  const client = await polite(QUICK_RETRIES);

  expect((await client.request(server.url, JSON_POST)).status).toBe(200);

  expect(server.requests.map(({ body }) => String(body))).toEqual([JSON_POST.body, JSON_POST.body]);
  expect(server.requests[1].headers).toEqual(server.requests[0].headers);
});

scenario("a streamed upload that gets a 429 is not resent", async ({ serve, polite }) => {
  const server = await serve({ answer: [{ status: 429, body: "later" }, 200] });
  const client = await polite(QUICK_RETRIES);
  const body = Readable.from([Buffer.from("one, "), Buffer.from("two")]);

  const result = await client.request(server.url, { method: "PUT", body });

  expect(result).toMatchObject({ status: 429, body: "later" });
  expect(server.requests.map(({ body }) => String(body))).toEqual(["one, two"]);
});

scenario("a POST gets one attempt after a 500, a 503 or a reset", async ({ serve, polite }) => {
  const server = await serve({ answer: [500, 503, RESET, 200] });
  const client = await polite(QUICK_RETRIES);

  expect((await client.request(server.url, JSON_POST)).status).toBe(500);
  expect((await client.request(server.url, JSON_POST)).status).toBe(503);
  await failure(client.request(server.url, JSON_POST));

  expect(server.requests).toHaveLength(3);
});

scenario("a POST with an Idempotency-Key is retried", async ({ serve, polite }) => {
  const server = await serve({ answer: [500, RESET, 200] });
  const client = await polite(QUICK_RETRIES);
  const headers = { ...JSON_POST.headers, "Idempotency-Key": "order-1" };

  expect((await client.request(server.url, { ...JSON_POST, headers })).status).toBe(200);
  expect(server.requests.map(({ body }) => String(body))).toEqual(Array(3).fill(JSON_POST.body));
});

scenario("methods and statuses change what is retried", async ({ serve, polite }) => {
  const server = await serve({ answer: [409, 500, 200] });
  const retry = { ...QUICK_RETRIES.retry, methods: ["POST"], statuses: [409] };
  const client = await polite({ ...QUICK_RETRIES, retry });

  expect((await client.request(server.url, JSON_POST)).status).toBe(500);
  expect(server.requests).toHaveLength(2);
});

scenario("retry: false means one attempt", async ({ serve, polite }) => {
  const server = await serve({ answer: [503, RESET, 200] });
  const client = await polite({ ...UNPACED, retry: false });

  expect((await client.request(server.url)).status).toBe(503);
  await failure(client.request(server.url));

  expect(server.requests).toHaveLength(2);
});

scenario("a lasting network fault ends in the client's own error", async (stage) => {
  const server = await stage.serve({ answer: RESET });
  const client = await stage.polite(QUICK_RETRIES);

  const error = await failure(client.request(server.url));

  expect(server.requests).toHaveLength(3);
  const bareError = await failure((await stage.bare()).request(server.url, JSON_POST));
  expect(shapeOf(error)).toEqual(shapeOf(bareError));
});

scenario("a refusal says that an earlier attempt was sent", async ({ serve, polite }) => {
  const server = await serve({ answer: RESET });
  const client = await polite({ ...ONE_TOKEN, retry: QUICK_RETRIES.retry });
  const error = refusal(client.request(server.url));
  await new Promise((resolve) => client.yoink.on("retry", resolve));

  await client.yoink.close({ drain: 0 });

  expect(await error).toMatchObject({ code: "YOINK_CLOSED", sent: true });
});

scenario("timeout ends each attempt, counting from its release", async ({ serve, frozen }) => {
  const server = await serve({ answer: [200, SILENCE, 200] });
  const client = await frozen({
    ...QUICK_RETRIES,
    requestsPerSecond: 0.1,
    burstSize: 1,
    timeout: "5s",
  });
  await client.request(server.url);
  const statuses = volley(client, server, 1);

  await queued(client, 1);
  await client.clock.advance(10_000);
  await server.received(2);
  await client.clock.advance(4999);
  expect(client.yoink.stats().inFlight).toBe(1);
  await client.clock.advance(1);
  await queued(client, 1);
  await client.clock.advance(5000);

  expect(await statuses).toEqual([200]);
  expect(server.requests).toHaveLength(3);
});

scenario("a call whose last attempt times out fails, and says so", async ({ serve, polite }) => {
  const server = await serve({ answer: SILENCE });
  const client = await polite({ ...UNPACED, retry: false, timeout: 200 });

  const error = await failure(client.request(server.url));

  expect(chainOf(error).map(String).join()).toMatch(/time(d )?out/i);
  expect(client.yoink.stats().inFlight).toBe(0);
});
