import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { createFetch } from "@yoink/fetch";
import { redisStore } from "@yoink/redis";
import { createClient } from "redis";
import { describe, expect, test } from "vitest";
import { allOk, expectPaced, reaches, refusal, started, times } from "../support/checks.js";
import { startRedis } from "../support/redis.js";
import { startServer } from "../support/server.js";
import { redisProgram } from "./support/places.js";

const CLIENTS = {
  async ioredis(redis) {
    const client = redis.connect();
    await once(client, "ready");
    return client;
  },
  async "node-redis"(redis, { onTestFinished }) {
    const client = createClient({ url: redis.url, socket: { reconnectStrategy: () => 50 } });
    onTestFinished(() => client.destroy());
    return client.on("error", () => {}).connect();
  },
};

const statusesOf = (run, server, count) =>
  started(Promise.all(times(count, async () => (await run(server.url)).status)));

for (const [name, connect] of Object.entries(CLIENTS)) {
  const title = redisProgram.title(`an outage of Redis, through ${name}`);
  describe.skipIf(!redisProgram.path).concurrent(title, () => {
    async function setUp(context, onUnavailable, options = {}) {
      const [redis, server] = await Promise.all([startRedis(redisProgram.path), startServer()]);
      context.onTestFinished(() => Promise.all([redis.close(), server.close()]));
      const client = await connect(redis, context);
      const warnings = [];
      const newRun = () => {
        const store = redisStore(client, { onUnavailable });
        const run = createFetch({ requestsPerSecond: 20, ...options, store });
        run.yoink.on("warning", ({ message }) => warnings.push(message));
        return run;
      };
      const run = newRun();
      await statusesOf(run, server, 1);
      const reasonFor = async (host) => (await newRun().yoink.explain(`http://${host}/`)).reason;
      return { redis, server, run, warnings, reasonFor };
    }

    test("after a restart, empty, traffic resumes by itself, paced", async (context) => {
      const { redis, server, run, warnings } = await setUp(context, "wait");
      const statuses = statusesOf(run, server, 40);
      await server.received(4);
      await redis.kill();
      await reaches(() => warnings.length, 1);
      const from = performance.now();
      await redis.restart();

      expect(await statuses).toEqual(allOk(40));
      expect(server.requests).toHaveLength(41);
      expectPaced(server.requests.slice(-10), from, 50);
      expect(warnings).toEqual([expect.stringMatching(/^Redis is unavailable.*Requests wait/)]);
    });

    test("pauses made before and during it are there afterwards", async (context) => {
      const { redis, server, run, reasonFor } = await setUp(context, "wait");
      await run.yoink.pause("before.test", "1h");
      await redis.kill();
      await run.yoink.pause("during.test", "1h");
      await redis.restart();
      await statusesOf(run, server, 1);

      expect(await reasonFor("before.test")).toBe("pause");
      expect(await reasonFor("during.test")).toBe("pause");
    });

    test("a server that never answers is refused, and its late work costs nothing", async (context) => {
      const limits = [{ limit: 2, per: "1h" }];
      const { redis, server, run, warnings } = await setUp(context, "reject", { limits });
      await sleep(100);
      await run.yoink.explain(server.url);
      redis.freeze();
      expect(await refusal(run(server.url))).toMatchObject({
        code: "YOINK_STORE_UNAVAILABLE",
        message: "Redis is unavailable (no answer in 2s).",
        reason: "store",
        host: server.host,
      });
      redis.thaw();

      while ((await run.yoink.explain(server.url).catch(() => ({ reason: "store" }))).reason) {
        await sleep(50);
      }
      expect(await statusesOf(run, server, 1)).toEqual(allOk(1));
      expect(warnings).toHaveLength(1);
    });

    test("localShare carries on at its share", async (context) => {
      const { redis, server, run, warnings } = await setUp(context, { localShare: 0.25 });
      await redis.kill();
      const from = performance.now();
      expect(await statusesOf(run, server, 5)).toEqual(allOk(5));
      expectPaced(server.requests.slice(1), from, 200);
      expect(warnings).toEqual([expect.stringContaining("carry on at 0.25")]);
    });

    test("a server that refuses writes is waited for", async (context) => {
      const { redis, server, run, warnings } = await setUp(context, "wait");
      const admin = redis.connect();
      await admin.config("SET", "maxmemory", "1");
      const statuses = statusesOf(run, server, 1);
      await reaches(() => warnings.length, 1);
      await admin.config("SET", "maxmemory", "0");
      expect(await statuses).toEqual(allOk(1));
      expect(warnings).toEqual([expect.stringMatching(/OOM.*Requests wait/)]);
    });
  });
}
