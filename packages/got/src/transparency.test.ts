import { once } from "node:events";
import http from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import got from "got";
import { describe, expect, test } from "vitest";
import { RESET, startServer } from "../../../test/support/server.js";
import { yoinkHooks } from "./index.js";

const raw = (bytes) => ({ write: (response) => response.socket.end(bytes) });
const moved = (status) => [{ status, headers: { location: "/next" }, body: "moved" }, 200];

const ANSWERS = [
  ["an empty body", { body: "" }],
  ["a 404", 404],
  ["a large body", { body: "x".repeat(500_000) }],
  ["gzip", { headers: { "content-encoding": "gzip" }, body: gzipSync("zipped") }],
  ["broken gzip", { headers: { "content-encoding": "gzip" }, body: "not gzip" }],
  ["a closing connection", raw("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nto the end")],
  ["a body cut short", raw("HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nshort")],
  ["a bad chunk", raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n")],
  ["no HTTP", raw("nonsense\r\n\r\n")],
  ["a reset", RESET],
  ["a 303", moved(303)],
  ["a 307", moved(307)],
  ["a redirect loop", { status: 302, headers: { location: "/" } }],
];

const USES = [
  ["a GET", async (client, url) => (await client(url)).body],
  ["a POST", async (client, url) => (await client.post(url, { json: [1] })).body],
  ["a stream", (client, url) => text(client.stream(url))],
];

// A slow verdict holds the response back from got, while its body arrives or breaks.
const slowly = async (response) => {
  await response.text().catch(() => {});
  await sleep(30);
};

async function observe(client, answer, use) {
  const server = await startServer({ answer });
  const outcome = await use(client, server.url).catch(({ name, response }) => ({
    name,
    status: response?.statusCode,
  }));
  await server.close();
  const received = server.requests.map(({ method, path, rawHeaders, body }) =>
    [method, path, ...rawHeaders, body].join("|").replace(server.host, ""),
  );
  return { outcome, received };
}

describe.concurrent.for(USES)("%s", ([, use]) => {
  test.for(ANSWERS)("meets %s as it does without yoink", async ([, answer]) => {
    const bare = got.extend({ retry: { limit: 0 } });
    const expected = await observe(bare, answer, use);
    for (const classify of [undefined, slowly]) {
      const options = { requestsPerSecond: 1000, respectRobots: false, retry: false, classify };
      expect(await observe(got.extend(yoinkHooks(options)), answer, use)).toEqual(expected);
    }
  });
});

test("a header that Node refuses fails as it does without yoink", async () => {
  const polite = got.extend(yoinkHooks({ respectRobots: false }));
  const failure = polite("http://127.0.0.1/", { headers: { note: "a\nb" } });
  await expect(failure).rejects.toMatchObject({ name: "RequestError", code: "ERR_INVALID_CHAR" });
});

test("an upgraded connection goes to the caller, and holds no slot", async () => {
  const server = http.createServer((_request, response) => response.end("plain"));
  server.on("upgrade", (_request, socket) => {
    socket.end("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const hooks = yoinkHooks({ requestsPerSecond: 1000, respectRobots: false, maxConcurrency: 1 });
  const client = got.extend(hooks);

  const stream = client.stream(url, { headers: { connection: "Upgrade", upgrade: "echo" } });
  const [response, socket] = await once(stream, "upgrade");
  expect([response.statusCode, socket.destroyed]).toEqual([101, false]);
  expect((await client(url)).body).toBe("plain");

  socket.destroy();
  server.close().closeAllConnections();
});

test("a refused connection fails a piped upload, and nothing hangs", async () => {
  const server = await startServer();
  await server.close();
  const hooks = yoinkHooks({ respectRobots: false, requestsPerSecond: 1000 });
  const failure = got.extend(hooks).put(server.url, { body: Readable.from(["a", "b"]) });
  await expect(failure).rejects.toMatchObject({ code: "ECONNREFUSED" });
  expect(hooks.yoink.stats()).toMatchObject({ total: 1, inFlight: 0 });
});
