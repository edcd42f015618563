import { expect } from "vitest";
import { allOk, failure, queued, refusal, settle, volley } from "../support/checks.js";
import { scenario, UNPACED } from "../support/scenario.js";
import { RESET, SILENCE } from "../support/server.js";

const ONE_ATTEMPT = { ...UNPACED, adaptive: false, retry: false } as const;

scenario("consecutive faults open the breaker, for that host alone", async ({ serve, frozen }) => {
  const [server, other] = [await serve({ answer: [500, 200, 500, RESET, 200] }), await serve()];
  const client = await frozen({ ...ONE_ATTEMPT, circuitBreaker: { threshold: 2 } });
  for (const status of [500, 200, 500]) {
    expect((await client.request(server.url)).status).toBe(status);
  }
  await failure(client.request(server.url));

  const error = await refusal(client.request(server.url));

  expect(error).toMatchObject({ code: "YOINK_CIRCUIT_OPEN", host: server.host, sent: false });
  expect(error.retryAt.getTime()).toBe(client.clock.wallNow() + 60_000);
  expect(server.requests).toHaveLength(4);
  expect((await client.request(other.url)).status).toBe(200);
  expect(client.events.circuit).toHaveLength(1);

  await client.clock.advance(60_000);
  expect((await client.request(server.url)).status).toBe(200);
});

scenario("fifty waiters on a half-open breaker send one probe", async ({ serve, frozen }) => {
  let answerProbe: (status: number) => void;
  const probe = new Promise<number>((resolve) => (answerProbe = resolve));
  const server = await serve({ answer: (_arrival, index) => [500, probe][index] ?? 200 });
  const circuitBreaker = { threshold: 1, whenOpen: "wait" } as const;
  const client = await frozen({ ...ONE_ATTEMPT, maxConcurrency: 5, circuitBreaker });
  await client.request(server.url);
  const statuses = volley(client, server, 50);
  await queued(client, 50);

  await client.clock.advance(60_000);
  await server.received(2);
  await settle();
  expect(server.requests).toHaveLength(2);
  await queued(client, 49);
  answerProbe(200);

  expect(await statuses).toEqual(allOk(50));
});

scenario("a failed probe opens the breaker again", async ({ serve, frozen }) => {
  const server = await serve({ answer: [500, 500, 200] });
  const circuitBreaker = { threshold: 1, timeout: "10s", whenOpen: "wait" } as const;
  const client = await frozen({ ...ONE_ATTEMPT, circuitBreaker });
  await client.request(server.url);
  volley(client, server, 3);

  await client.arriveAt(server, [0, 10_000, 20_000, 20_000]);
});

scenario("an aborted probe makes way for another", async ({ serve, frozen }) => {
  const server = await serve({ answer: [500, SILENCE, 200] });
  const circuitBreaker = { threshold: 1, whenOpen: "wait" } as const;
  const client = await frozen({ ...ONE_ATTEMPT, circuitBreaker });
  await client.request(server.url);
  await client.clock.advance(60_000);
  const controller = new AbortController();
  volley(client, server, 1, { signal: controller.signal });
  await server.received(2);
  const statuses = volley(client, server, 1);
  await queued(client, 1);

  controller.abort();

  expect(await statuses).toEqual([200]);
});

scenario("aborts, queue timeouts and throttles never count", async ({ serve, frozen }) => {
  const throttle = { status: 503, headers: { "retry-after": "1" } };
  const server = await serve({ answer: [SILENCE, throttle, 200] });
  const limits = { maxConcurrency: 1, maxWait: "5s" };
  const client = await frozen({ ...ONE_ATTEMPT, ...limits, circuitBreaker: { threshold: 1 } });
  const controller = new AbortController();
  const aborted = failure(client.request(server.url, { signal: controller.signal }));
  await server.received(1);
  const timedOut = refusal(client.request(server.url));
  await queued(client, 1);

  await client.clock.advance(5001);
  expect((await timedOut).code).toBe("YOINK_WAIT_TIMEOUT");
  controller.abort();
  await aborted;
  expect((await client.request(server.url)).status).toBe(503);
  await client.clock.advance(1000);

  expect((await client.request(server.url)).status).toBe(200);
  expect(client.events.circuit).toEqual([]);
});
