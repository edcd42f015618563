// The program that `createFleet` starts.
import "./skew.js";
import { once } from "node:events";
import { createFetch, findYoinkError } from "@yoink/fetch";
import { redisStore } from "@yoink/redis";
import { sqliteStore } from "@yoink/sqlite";
import { Redis } from "ioredis";
import { LOOPBACK } from "../../support/loopback.js";
import type { WorkerSetup } from "./workers.js";

const { place, options, name = "" }: WorkerSetup = JSON.parse(process.argv[2]);
const connections: number[] = [];
let politeFetch: ReturnType<typeof createFetch>;

async function connect() {
  if ("path" in place) return sqliteStore(place);
  const client = new Redis(place.port, LOOPBACK).on("error", () => {});
  client.on("ready", () => connections.push(Date.now()));
  await once(client, "ready");
  return redisStore(client, { prefix: place.prefix });
}

async function request(url: string) {
  try {
    const response = await politeFetch(url, { headers: { "x-worker": name } });
    await response.text();
    return response.status;
  } catch (error) {
    return findYoinkError(error)?.code ?? String(error);
  }
}

const methods = {
  async start() {
    // Loads Node's fetch, which would otherwise delay the first request after its release.
    await fetch("data:,");
    politeFetch = createFetch({ ...options, store: await connect() });
    politeFetch.yoink.on("warning", () => {});
  },
  get: (urls: string[]) => Promise.all(urls.map(request)),
  async saturate(url: string, callers: number, ms: number) {
    const endAt = performance.now() + ms;
    const counts = { ok: 0, failed: 0 };
    const call = async () => {
      while (performance.now() < endAt) counts[(await request(url)) === 200 ? "ok" : "failed"]++;
    };
    await Promise.all(Array.from({ length: callers }, call));
    return counts;
  },
  connections: () => connections,
};

process.on("message", async ([id, method, parameters]) => {
  process.send([id, await methods[method](...parameters)]);
});
process.on("disconnect", () => process.exit());
