import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { getEventListeners, once } from "node:events";
import http from "node:http";
import { PassThrough, Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import undici from "undici";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../../../test/support/loopback.js";
import { SILENCE } from "../../../test/support/server.js";
import { FAST, polite, serve, THROTTLED } from "../test/support.js";
import { createYoink, findYoinkError, yoinkDispatcher, yoinkInterceptor } from "./index.js";
import { UNDICI_MAJOR } from "./peer.js";

const { Agent, Client, Pool, request } = undici;

describe("each of undici's calls is retried after a 429, and its caller sees one response", () => {
  const calls = {
    request: async (url, dispatcher) => (await request(url, { dispatcher })).body.text(),
    async stream(url, dispatcher) {
      const sink = new PassThrough();
      const [body] = await Promise.all([
        text(sink),
        undici.stream(url, { dispatcher }, () => sink),
      ]);
      return body;
    },
    "undici's fetch": async (url, dispatcher) => (await undici.fetch(url, { dispatcher })).text(),
    "Node's fetch": async (url, dispatcher) => (await fetch(url, { dispatcher })).text(),
  };
  const plugs = {
    dispatcher: () => polite(),
    interceptor: () => new Agent().compose(yoinkInterceptor(FAST)),
  };

  for (const [plug, build] of Object.entries(plugs)) {
    test.each(Object.keys(calls))(`%s, through the ${plug}`, async (name) => {
      const server = await serve({ answer: [THROTTLED, { body: "kept" }] });

      expect(await calls[name](server.url, build())).toBe("kept");
      expect(server.requests).toHaveLength(2);
    });
  }
});

test("pipeline is governed, and its body is never sent twice", async () => {
  const server = await serve({ answer: THROTTLED });
  const dispatcher = polite();
  const duplex = undici.pipeline(server.url, { dispatcher, method: "PUT" }, ({ body }) => body);

  expect(await text(duplex.end("upload"))).toBe("slow down");
  expect(server.requests.map(({ body }) => String(body))).toEqual(["upload"]);
  expect(dispatcher.yoink.stats().rateLimited).toBe(1);
});

describe("a socket that is handed over frees its slot", () => {
  async function serveSockets() {
    const server = http.createServer((_request, response) => response.end());
    server.on("connect", (_request, socket) => socket.write("HTTP/1.1 200 OK\r\n\r\nhello"));
    let upgrades = 0;
    server.on("upgrade", ({ headers }, socket) => {
      if (upgrades++ === 0) return socket.end("HTTP/1.1 429 No\r\ncontent-length: 0\r\n\r\n");
      const key = `${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
      socket.write(
        "HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: websocket\r\n" +
          `sec-websocket-accept: ${createHash("sha1").update(key).digest("base64")}\r\n\r\n`,
      );
      socket.write(Buffer.concat([Buffer.of(0x81, 5), Buffer.from("hello")]));
    });
    const { port, close } = await listen(server);
    onTestFinished(close);
    return `http://127.0.0.1:${port}`;
  }

  const greetingOf = async ({ socket }) => String((await once(socket, "data"))[0]);
  const openers = {
    connect: (url, dispatcher) => undici.connect(url, { dispatcher }).then(greetingOf),
    upgrade: (url, dispatcher) => undici.upgrade(url, { dispatcher }).then(greetingOf),
    async WebSocket(url, dispatcher) {
      const socket = new undici.WebSocket(url.replace("http", "ws"), { dispatcher });
      return (await once(socket, "message"))[0].data;
    },
  };

  test.each(Object.keys(openers))("%s", async (name) => {
    const url = await serveSockets();
    const dispatcher = polite({ maxConcurrency: 1, cache: true });

    const greetings = await Promise.all([1, 2].map(() => openers[name](url, dispatcher)));

    for (const greeting of greetings) expect(greeting).toMatch(/hello$/);
    const total = name === "connect" ? 2 : 3;
    expect(dispatcher.yoink.stats()).toMatchObject({ total, inFlight: 0 });
  });
});

describe("the request", () => {
  const pairs = [
    ["X-Second", "2"],
    ["X-First", "1"],
    ["User-Agent", "MyBot/1.0"],
  ];
  const shapes = {
    object: () => ({ ...Object.fromEntries(pairs), "X-List": ["a", "b"], "X-Absent": undefined }),
    array: () => [...pairs.flat(), "X-First", "again"],
    Map: () => new Map(pairs),
    Headers: () => new Headers(pairs),
    generator: () => pairs.values(),
  };

  test.each(Object.keys(shapes))("keeps headers given as %s, on every attempt", async (shape) => {
    const server = await serve({ answer: [200, THROTTLED, 200] });

    for (const dispatcher of [new Agent(), polite({ respectRobots: true })]) {
      await (await request(server.url, { dispatcher, headers: shapes[shape]() })).body.dump();
    }

    const [bare, ...governed] = server.requests.map(({ rawHeaders }) => rawHeaders);
    expect(governed).toEqual([bare, bare]);
    expect(server.robotsRequests[0].headers["user-agent"]).toBe("MyBot/1.0");
    expect(server.robotsRequests[0].headers["x-first"]).toBeUndefined();
  });

  test("is sent as it stood when it was made", async () => {
    const server = await serve();
    const dispatcher = polite({ requestsPerSecond: 100, burstSize: 1 });
    const shared = { origin: server.url, method: "GET", path: "/", headers: {}, query: {} };

    const calls = ["a", "b", "c"].map((id) => {
      shared.headers.id = id;
      shared.query.id = id;
      return dispatcher.request(shared);
    });
    await Promise.all(calls);

    const seen = server.requests.map(({ path, headers }) => `${path} ${headers.id}`);
    expect(seen.sort()).toEqual(["/?id=a a", "/?id=b b", "/?id=c c"]);
  });

  test("shows its query to the cache, and its doubled slash to nobody as a host", async () => {
    const server = await serve();
    const dispatcher = polite({ cache: true });
    const get = async (page) => {
      const options = { origin: server.url, method: "GET", path: "//list", query: { page } };
      return (await dispatcher.request(options)).body.text();
    };

    const bodies = [await get(1), await get(2), await get(1)];

    expect(bodies).toEqual(["//list?page=1", "//list?page=2", "//list?page=1"]);
    expect(server.requests).toHaveLength(2);
    expect(Object.keys(dispatcher.yoink.stats().hosts)).toEqual([server.host]);
  });

  test.each([
    { path: "no-slash" },
    { method: 7 },
    { headers: ["odd"] },
    { headers: new Set([["a"]]) },
    { headers: "text" },
    { body: 7 },
    { origin: "ftp://127.0.0.1" },
  ])("is refused in undici's words when it has %o", async (fault) => {
    const options = { origin: (await serve()).url, method: "GET", path: "/", ...fault };

    const [bare, governed] = await Promise.all(
      [new Agent(), polite()].map((dispatcher) => dispatcher.request(options).catch(String)),
    );

    expect(governed).toMatch(/Error/);
    expect(governed).toBe(bare);
  });
});

describe("a body", () => {
  function form() {
    const fields = new FormData();
    fields.set("file", new Blob(["x".repeat(200_000)]), "x.txt");
    return fields;
  }

  test.each([
    ["string", () => "héllo"],
    ["FormData", form],
    ["Blob", () => new Blob([Buffer.alloc(300_000, "y")])],
  ])("given to fetch as a %s arrives the same twice", async (_name, body) => {
    const server = await serve({ answer: [THROTTLED, 200] });

    const response = await fetch(server.url, {
      dispatcher: polite(),
      method: "POST",
      body: body(),
    });

    const [first, second] = server.requests;
    expect(response.status).toBe(200);
    expect(first.body.length).toBe(Number(first.headers["content-length"]));
    expect(second.body.equals(first.body)).toBe(true);
  });

  test("that was refused halfway is sent whole the next time", async () => {
    const parts = Array.from({ length: 100 }, (_, index) => Buffer.alloc(100_000, index));
    let attempts = 0;
    const { port, close } = await listen(
      http.createServer(async (incoming, response) => {
        if (attempts++ === 0) return response.writeHead(429).end();
        const hash = createHash("sha1");
        for await (const chunk of incoming) hash.update(chunk);
        response.end(hash.digest("hex"));
      }),
    );
    onTestFinished(close);

    const init = { dispatcher: polite(), method: "PUT", body: new Blob(parts) };
    const response = await fetch(`http://127.0.0.1:${port}`, init);

    const expected = createHash("sha1").update(Buffer.concat(parts)).digest("hex");
    expect(await response.text()).toBe(expected);
  });

  test("that is a generator is not sent again, even with a length", async () => {
    const server = await serve({ answer: THROTTLED });
    const body = (async function* () {
      yield "abc";
    })();

    const headers = { "content-length": "3" };
    const { statusCode } = await request(server.url, { dispatcher: polite(), body, headers });

    expect(statusCode).toBe(429);
    expect(server.requests).toHaveLength(1);
  });

  test("that breaks in the queue fails its own call", async () => {
    const server = await serve();
    const dispatcher = polite({ requestDelay: "1m" });
    const body = new Readable({ read() {} });

    const call = request(server.url, { dispatcher, body });
    body.destroy(new Error("disk failed"));

    await expect(call).rejects.toThrow("disk failed");
    expect(dispatcher.yoink.stats().queued).toBe(0);
  });
});

describe("the response", () => {
  test("keeps its 1xx, raw headers, status text and trailers", async () => {
    const write = (response) => {
      response.sendDate = false;
      response.writeEarlyHints({ link: "</a.css>; rel=preload" });
      response.writeHead(200, "Fine", ["X-Case", "a", "Set-Cookie", "1", "Set-Cookie", "2"]);
      response.write("body");
      response.addTrailers({ "X-Sum": "42" });
      response.end();
    };
    const server = await serve({ answer: { write } });
    async function observe(dispatcher) {
      const infos = [];
      const options = { dispatcher, responseHeaders: "raw", onInfo: (info) => infos.push(info) };
      const { body, context: _context, ...rest } = await request(server.url, options);
      return { infos, body: await body.text(), ...rest };
    }

    const governed = await observe(polite());

    expect(governed).toEqual(await observe(new Agent()));
    expect(governed).toMatchObject({ infos: [{ statusCode: 103 }], trailers: { "x-sum": "42" } });
  });

  test.runIf(UNDICI_MAJOR === 6)(
    "throws under throwOnError only for the last attempt",
    async () => {
      const server = await serve({ answer: [THROTTLED, 404] });

      const call = request(server.url, { dispatcher: polite(), throwOnError: true });

      await expect(call).rejects.toMatchObject({
        code: "UND_ERR_RESPONSE_STATUS_CODE",
        status: 404,
      });
    },
  );

  test("is not read faster than its caller reads, and then arrives whole", async () => {
    const chunk = Buffer.alloc(1 << 20);
    let written = 0;
    function* chunks() {
      for (; written < 64; written++) yield chunk;
    }
    const write = (response) => Readable.from(chunks(), { objectMode: false }).pipe(response);
    const server = await serve({ answer: { write } });
    const dispatcher = polite({ classify: async (response) => void (await response.text()) });

    const { body } = await request(server.url, { dispatcher });
    await sleep(300);
    expect(written).toBeLessThan(48);

    let received = 0;
    for await (const part of body) received += part.length;
    expect(received).toBe(64 << 20);
  });

  const noise = Buffer.concat(
    Array.from({ length: 60_000 }, (_, i) => createHash("sha512").update(`${i}`).digest()),
  );
  const unread = {
    dripping: { write: (response) => response.write("a little") },
    gzipped: { headers: { "content-encoding": "gzip" }, body: gzipSync(noise, { level: 1 }) },
  };

  test.each(Object.keys(unread))("frees its slot when it is %s and unread", async (kind) => {
    const server = await serve({ answer: unread[kind] });
    const dispatcher = polite({ maxConcurrency: 1 });

    const held = await Promise.all([
      fetch(server.url, { dispatcher }),
      request(server.url, { dispatcher }),
      fetch(server.url, { dispatcher }),
    ]);

    held[1].body.on("error", () => {});
    expect(server.requests).toHaveLength(3);
  });

  test("holds its slot for a reader that is slow", async () => {
    const server = await serve({ answer: [{ body: Buffer.alloc(1 << 20) }, 200] });
    const dispatcher = polite({ maxConcurrency: 1 });
    let written = 0;
    const slow = new Writable({
      write(chunk, _encoding, done) {
        written += chunk.length;
        setTimeout(done, 25);
      },
    });

    const first = undici.stream(server.url, { dispatcher }, () => slow);
    await request(server.url, { dispatcher });

    expect(written).toBeGreaterThan(0.75 * (1 << 20));
    await first;
  });

  test("fails its call when the handler throws, and frees its slot", async () => {
    const server = await serve({ answer: [{ write: (response) => response.write("…") }, 200] });
    const dispatcher = polite({ maxConcurrency: 1 });

    const call = undici.stream(server.url, { dispatcher }, () => {
      throw new Error("no sink");
    });

    await expect(call).rejects.toThrow("no sink");
    expect((await request(server.url, { dispatcher })).statusCode).toBe(200);
  });
});

describe("a Client or Pool, whose requests name no origin", () => {
  const plugs = {
    dispatcher: (inner, yoink) => yoinkDispatcher(yoink, inner),
    interceptor: (inner, yoink) => inner.compose(yoinkInterceptor(yoink)),
  };

  for (const Inner of [Client, Pool]) {
    test.each(Object.keys(plugs))(`is governed as a ${Inner.name}, by the %s`, async (plug) => {
      const server = await serve({ answer: [THROTTLED, 200] });
      const yoink = createYoink({ ...FAST, respectRobots: true });
      const dispatcher = plugs[plug](new Inner(server.url), yoink);

      const { statusCode } = await dispatcher.request({ method: "GET", path: "/a" });

      expect(statusCode).toBe(200);
      expect(server.paths).toEqual(["/a", "/a"]);
      expect(server.robotsRequests).toHaveLength(1);
      expect(Object.keys(yoink.stats().hosts)).toEqual([server.host]);
    });
  }
});

test("two of ours govern once, by the outer", async () => {
  const server = await serve({ answer: [THROTTLED, 200] });
  const inner = yoinkInterceptor(FAST);
  const outer = polite({ respectRobots: true }, new Agent().compose(inner));

  await fetch(server.url, { dispatcher: outer });

  expect([outer.yoink.stats().total, inner.yoink.stats().total]).toEqual([2, 0]);
});

test("each attempt and redirect hop is sent in its caller's async context", async () => {
  const moved = {
    write: (out) => out.writeHead(302, { location: "/end" }).write("…", () => out.end()),
  };
  const server = await serve({ answer: ({ path }) => (path === "/end" ? 200 : moved) });
  const storage = new AsyncLocalStorage();
  const seen = [];
  const spy = (next) => (options, handler) => {
    seen.push(storage.getStore());
    return next(options, handler);
  };
  const dispatcher = polite({}, new Agent({ connections: 1 }).compose(spy)).compose(
    undici.interceptors.redirect({ maxRedirections: 1 }),
  );

  for (const id of ["a", "b"]) await storage.run(id, () => request(server.url, { dispatcher }));

  expect(seen).toEqual(["a", "a", "b", "b"]);
});

test("calls that share a signal draw no warning, and leave no listener", async () => {
  const server = await serve();
  const dispatcher = polite({ requestDelay: "1m" });
  const controller = new AbortController();
  const { signal } = controller;
  const onWarning = vi.fn();
  process.on("warning", onWarning);
  onTestFinished(() => process.off("warning", onWarning));

  const calls = Array.from({ length: 500 }, () => request(server.url, { dispatcher, signal }));
  controller.abort(new Error("enough"));
  const errors = await Promise.all(calls.map((call) => call.catch((error) => error)));
  await sleep(10);

  expect(new Set(errors)).toEqual(new Set([signal.reason]));
  expect(getEventListeners(signal, "abort")).toEqual([]);
  expect(onWarning).not.toHaveBeenCalled();
});

describe("closing", () => {
  test("waits for the queue, refuses what comes later, and closes the given agent", async () => {
    const server = await serve();
    const agent = new Agent();
    const dispatcher = polite({ requestsPerSecond: 50, burstSize: 1 }, agent);
    const calls = [1, 2, 3].map(() => request(server.url, { dispatcher }));

    const closed = dispatcher.close();

    await expect(request(server.url, { dispatcher })).rejects.toThrow("The client is closed");
    await closed;
    expect((await Promise.all(calls)).map(({ statusCode }) => statusCode)).toEqual([200, 200, 200]);
    expect(agent.closed).toBe(true);
  });

  test("by destroy fails calls that are sent and calls that wait", async () => {
    const server = await serve({ answer: SILENCE });
    const dispatcher = polite({ maxConcurrency: 1 });
    const calls = [1, 2].map(() => request(server.url, { dispatcher }).catch(({ code }) => code));
    await server.received(1);

    await new Promise((resolve) => dispatcher.destroy(resolve));

    expect(await Promise.all(calls)).toEqual(["UND_ERR_DESTROYED", "UND_ERR_DESTROYED"]);
    expect(dispatcher.yoink.stats()).toMatchObject({ queued: 0, inFlight: 0 });
  });
});

test("a second argument that is not a dispatcher is refused", () => {
  let error: unknown;
  try {
    yoinkDispatcher({}, new http.Agent());
  } catch (thrown) {
    error = thrown;
  }
  expect(findYoinkError(error)?.code).toBe("YOINK_CONFIG");
});
