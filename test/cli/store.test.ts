import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { loadConfig } from "@yoink/config";
import { createFetch } from "@yoink/fetch";
import { describe, expect, test } from "vitest";
import { refusingPort } from "../support/loopback.js";
import { program } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { crawl, site, spawnNode, tempFile } from "./support.js";

const redisServer = await program("redis-server");
const RECRAWL = "policies: [{ kind: recrawl, params: { scope: global } }]";

/** Never closes anything, as most scripts do not. */
const SCRIPT = `
  import { loadConfig } from "@yoink/config";
  import { createFetch } from "@yoink/fetch";
  const [config, url] = process.argv.slice(2);
  const fetch = createFetch(await loadConfig(config));
  for (const path of ["/a", "/b"]) console.log((await fetch(url + path)).status);
`;

async function runScript(t, config, url) {
  const { child, ended } = spawnNode(
    [await tempFile(t, "s.mts", SCRIPT), config, url],
    dirname(config),
  );
  return { stdout: await text(child.stdout), ...(await ended) };
}

describe.concurrent("a file's SQLite store", () => {
  test("lies relative to the file", async (t) => {
    const config = await tempFile(t, "y.yaml", "store: data/state.db");

    await crawl((await site(t)).url, "--config", config);

    expect(existsSync(join(dirname(config), "data/state.db"))).toBe(true);
  });

  test("is there by itself for a global policy", async (t) => {
    const config = await tempFile(t, "y.yaml", RECRAWL);

    const result = await runScript(t, config, (await site(t)).url);

    expect(result).toEqual({ code: 0, stdout: "200\n200\n", stderr: "" });
    expect(existsSync(join(dirname(config), ".yoink/state.db"))).toBe(true);
  });

  test("that is no database is a config mistake", async (t) => {
    const server = await site(t);
    const config = await tempFile(t, "y.yaml", "store: y.yaml");

    const { code, stderr } = await crawl(server.url, "--config", config);

    expect([code, server.robotsRequests]).toEqual([2, []]);
    expect(stderr).toContain("not a SQLite database");
  });
});

describe.skipIf(!redisServer.path).concurrent(redisServer.title("a file's Redis store"), () => {
  async function redisWithPassword(t) {
    const redis = await startRedis(redisServer.path, ["--requirepass", "hidden/1"]);
    t.onTestFinished(redis.close);
    return { ...redis, url: redis.url.replace("//", "//:hidden%2F1@") };
  }

  test("keeps the process for its waits and writes, and no longer", async (t) => {
    const [redis, server] = [await redisWithPassword(t), await site(t)];
    const config = await tempFile(t, "y.yaml", `store: ${redis.url}/2\n${RECRAWL}`);

    const first = await runScript(t, config, server.url);
    const second = await crawl(`${server.url}/b`, "--config", config);

    expect(first).toEqual({ code: 0, stdout: "200\n200\n", stderr: "" });
    expect(second.lines).toMatchObject([{ skipped: "deferred beyond maxHold (recrawl)" }]);
  });

  test("connects again after a restart", async (t) => {
    const [redis, server] = [await redisWithPassword(t), await site(t)];
    const fetch = createFetch(await loadConfig(await tempFile(t, "y.yaml", `store: ${redis.url}`)));
    fetch.yoink.on("warning", () => {});

    await fetch(`${server.url}/a`);
    await redis.kill();
    const waiting = fetch(`${server.url}/b`);
    await redis.restart();

    expect((await waiting).status).toBe(200);
    await fetch.yoink.close();
  });

  test("says why it cannot be used, without its password", async (t) => {
    const [redis, server, dead] = [await redisWithPassword(t), await site(t), await refusingPort()];
    t.onTestFinished(dead.close);
    const stores = [
      [redis.url.replace("%2F1", "2"), "WRONGPASS"],
      [`{ url: "redis://:hidden@127.0.0.1:${dead.port}", on_unavailable: reject }`, "ECONNREFUSED"],
    ];

    for (const [store, reason] of stores) {
      const config = await tempFile(t, "y.yaml", `store: ${store}`);
      const { code, lines, stdout, stderr } = await crawl(server.url, "--config", config);

      expect([code, lines[0].error]).toEqual([1, expect.stringContaining(reason)]);
      expect(stdout + stderr).not.toContain("hidden");
    }
    expect(server.paths).toEqual([]);
  });
});
