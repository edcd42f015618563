import { expect } from "vitest";
import { allOk, queued, refusal, runClock, volley } from "../support/checks.js";
import { scenario, UNPACED } from "../support/scenario.js";

const quota = (remaining: number, resetSeconds: number, limit = 100) => ({
  "ratelimit-limit": limit,
  "ratelimit-remaining": remaining,
  "ratelimit-reset": resetSeconds,
});

scenario("a quota that another program drains slows us before any 429", async (stage) => {
  const client = await stage.frozen({ requestsPerSecond: 10 });
  const startedAt = client.clock.now();
  const used = new Map<number, number>();
  let refused = 0;
  const server = await stage.serve({
    answer(_arrival, index) {
      const seconds = (client.clock.now() - startedAt) / 1000;
      const window = Math.floor(seconds / 10);
      const takenByOthers = index === 2 ? 94 : 0;
      used.set(window, (used.get(window) ?? 0) + 1 + takenByOthers);
      const remaining = 100 - used.get(window);
      if (remaining < 0) refused++;
      const headers = quota(Math.max(remaining, 0), Math.ceil(10 - (seconds % 10)));
      return { status: remaining < 0 ? 429 : 200, headers };
    },
  });

  expect(await runClock(client, volley(client, server, 10), 250)).toEqual(allOk(10));

  expect(refused).toBe(0);
  expect(used.size, "windows used").toBeGreaterThan(1);
});

scenario("an exhausted quota holds the next request until it resets", async (stage) => {
  const server = await stage.serve({ answer: [{ headers: quota(0, 30) }, 200] });
  const client = await stage.frozen(UNPACED);
  await client.request(server.url);
  const statuses = volley(client, server, 1);
  await queued(client, 1);

  await client.clock.advance(29_000);

  expect(await client.yoink.explain(server.url)).toMatchObject({ reason: "quota" });
  await client.arriveAt(server, [0]);
  await client.clock.advance(3000);
  expect(await statuses).toEqual([200]);
});

scenario("a 403 with an exhausted quota is a throttle", async ({ serve, frozen }) => {
  const server = await serve({ answer: [{ status: 403, headers: quota(0, 30) }, 200] });
  const client = await frozen(UNPACED);
  const statuses = volley(client, server, 1, { method: "POST" });
  await client.arriveAt(server, [0]);

  await client.clock.advance(29_000);
  await client.arriveAt(server, []);
  await client.clock.advance(3000);

  expect(await statuses).toEqual([200]);
  expect(client.events.throttle).toHaveLength(1);
});

scenario("a reset beyond maxHold defers the next request", async ({ serve, polite }) => {
  const server = await serve({ answer: { headers: quota(0, 86_400) } });
  const client = await polite(UNPACED);
  await client.request(server.url);

  const error = await refusal(client.request(server.url));

  expect(error).toMatchObject({ code: "YOINK_DEFERRED", reason: "quota" });
  expect(error.retryAt).toBeInstanceOf(Date);
});

scenario("lowQuota fires once per window", async ({ serve, frozen }) => {
  const server = await serve({ answer: (_arrival, index) => ({ headers: quota(11 - index, 60) }) });
  const client = await frozen({ ...UNPACED, maxConcurrencyPerHost: 1 });

  await runClock(client, volley(client, server, 5), 250);

  expect(client.events.lowQuota).toMatchObject([{ host: server.host, remaining: 9, limit: 100 }]);
});

scenario("quota: false ignores the headers", async ({ serve, frozen }) => {
  const server = await serve({ answer: { headers: quota(0, 600) } });
  const client = await frozen({ ...UNPACED, quota: false, maxConcurrency: 1 });

  expect(await volley(client, server, 3)).toEqual(allOk(3));
});

scenario("no header, generous or malformed, raises the rate", async ({ serve, frozen }) => {
  const generous = { headers: quota(1_000_000, 1, 1_000_000) };
  const malformed = {
    headers: { "x-ratelimit-remaining": "lots", ratelimit: ";;=,", "x-ratelimit-reset": "-1" },
  };
  const server = await serve({ answer: [generous, malformed, generous] });
  const client = await frozen({});
  volley(client, server, 4);

  await client.arriveAt(server, [0, 500, 1000, 1500]);
});
