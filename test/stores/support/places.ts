import { randomUUID } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Store } from "@yoink/core";
import { redisStore } from "@yoink/redis";
import { sqliteStore } from "@yoink/sqlite";
import type { Redis } from "ioredis";
import { afterAll, beforeAll } from "vitest";
import { program } from "../../support/programs.js";
import { type RedisServer, startRedis } from "../../support/redis.js";
import type { Place } from "./workers.js";

export const redisProgram = await program("redis-server");

/** For the top of a test file. Gives new paths in a folder that is removed afterwards. */
export function useFolder(): (name?: string) => string {
  const folder = mkdtempSync(join(tmpdir(), "yoink-stores-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (name = "state.db") => join(mkdtempSync(join(folder, "case-")), name);
}

/** For the top of a test file or suite. Its members are set once its tests run. */
export function useRedis(): { server: RedisServer; client: Redis } {
  const redis = { server: undefined, client: undefined };
  beforeAll(async () => {
    if (!redisProgram.path) return;
    redis.server = await startRedis(redisProgram.path);
    redis.client = redis.server.connect();
  });
  afterAll(() => redis.server?.close());
  return redis;
}

export interface StoreKind {
  name: string;
  isMissing: boolean;
  /** Somewhere new and empty. */
  newPlace(): Place;
  open(place: Place): Store;
  /** Every byte that is stored there, names too. */
  dump(place: Place): Promise<string>;
}

/** For the top of a test file. */
export function useStoreKinds(): StoreKind[] {
  const newPath = useFolder();
  const redis = useRedis();
  return [
    {
      name: "SQLite",
      isMissing: false,
      newPlace: () => ({ path: newPath() }),
      open: (place: { path: string }) => sqliteStore(place),
      async dump({ path }: { path: string }) {
        const files = readdirSync(join(path, "..")).filter((file) => !file.endsWith("-shm"));
        return files.map((file) => readFileSync(join(path, "..", file), "latin1")).join();
      },
    },
    {
      name: redisProgram.title("Redis"),
      isMissing: !redisProgram.path,
      newPlace: () => ({ port: redis.server.port, prefix: randomUUID() }),
      open: ({ prefix }: Place & { prefix: string }) => redisStore(redis.client, { prefix }),
      async dump({ prefix }: Place & { prefix: string }) {
        const keys = await redis.client.keys(`${prefix}*`);
        return [...keys, ...(await redis.client.mget(keys))].join();
      },
    },
  ];
}
