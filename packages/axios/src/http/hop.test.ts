import { once } from "node:events";
import { createReadStream, mkdtempSync, rmSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import NodeFormData from "form-data";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../../../../test/support/loopback.js";
import { startProxy } from "../../../../test/support/proxy.js";
import { certificates, lacksOpenssl } from "../../../../test/support/tls.js";
import { closedAfterTest, endless, polite, redirectTo, serve } from "../../test/helpers.js";

afterEach(() => vi.unstubAllEnvs());

describe("uploads", () => {
  const PARTS = ["a", "b", "c", "d"].map((letter) => letter.repeat(100_000));
  const slowStream = () => Readable.from(PARTS).map((part) => sleep(30, Buffer.from(part)));
  const formOf = (value) => {
    const form = new NodeFormData();
    form.append("file", value, "a.txt");
    return form;
  };

  test.each([
    ["a stream", slowStream],
    ["form-data", () => formOf(slowStream())],
  ])("%s that meets a 307 halfway arrives whole, after its wait", async (_name, body) => {
    const target = await serve();
    const early = http.createServer((_request, response) => {
      response.writeHead(307, { location: target.url }).end();
    });
    const { port } = closedAfterTest(await listen(early));
    const { instance } = polite({ hosts: { [target.host]: { requestDelay: 100 } } });

    await instance.post(`http://127.0.0.1:${port}`, body());
    expect(String(target.requests[0].body).includes(PARTS.join(""))).toBe(true);
  });

  test.each([
    ["a stream", slowStream],
    ["form-data", () => formOf(Buffer.from("bytes"))],
  ])("%s is not sent again after a 429", async (_name, body) => {
    const server = await serve({ answer: [429, 200] });
    await expect(polite().instance.post(server.url, body())).rejects.toMatchObject({
      response: { status: 429 },
    });
    expect(server.requests).toHaveLength(1);
  });

  test("native FormData is", async () => {
    const server = await serve({ answer: [429, 200] });
    const form = new FormData();
    form.append("name", "value");
    await polite().instance.post(server.url, form);
    const { body, headers } = server.requests[1];
    expect([...(await new Response(body, { headers }).formData())]).toEqual([["name", "value"]]);
  });

  test("a stream that fails in the queue fails its call, not the process", async () => {
    const server = await serve();
    const { instance } = polite({ requestDelay: 100 });
    const missing = createReadStream(join(import.meta.dirname, "missing"));
    await expect(instance.put(server.url, missing)).rejects.toMatchObject({ code: "ENOENT" });
    expect(server.requests).toEqual([]);
  });

  test("maxBodyLength holds for a stream", async () => {
    const server = await serve();
    const call = polite().instance.post(server.url, slowStream(), { maxBodyLength: 150_000 });
    await expect(call).rejects.toThrow("Request body larger than maxBodyLength limit");
  });
});

test("socketPath carries robots.txt and redirects too", async () => {
  const folder = mkdtempSync(join(tmpdir(), "yoink-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const socketPath = join(folder, "socket");
  const paths = [];
  const server = http.createServer(({ url }, response) => {
    paths.push(url);
    response.writeHead(url === "/a" ? 302 : 200, { location: "/b", connection: "close" }).end(url);
  });
  await once(server.listen(socketPath), "listening");
  onTestFinished(() => void server.close());

  const { instance, yoink } = polite({ respectRobots: true }, { socketPath });
  expect((await instance.get("/a")).data).toBe("/b");
  expect(paths).toEqual(["/robots.txt", "/a", "/b"]);
  expect(yoink.stats().total).toBe(2);
});

test("a proxy from the environment carries robots.txt and every hop", async () => {
  const server = await serve({ answer: [redirectTo("/b"), 200] });
  const proxy = closedAfterTest(await startProxy());
  for (const name of ["no_proxy", "NO_PROXY", "npm_config_no_proxy"]) vi.stubEnv(name, "");
  for (const name of ["http_proxy", "npm_config_http_proxy"]) vi.stubEnv(name, proxy.url);

  await polite({ respectRobots: true }).instance.get(`${server.url}/a`);
  expect(proxy.requests.map(({ target }) => target)).toEqual(
    ["/robots.txt", "/a", "/b"].map((path) => server.url + path),
  );
});

test("the caller's transport is used for every attempt", async () => {
  const server = await serve({ answer: [endless(429), 200] });
  const transport = { request: vi.fn(http.request) };
  await polite({}, { transport }).instance.get(server.url);
  expect(transport.request).toHaveBeenCalledTimes(2);
});

test("robots.txt follows no redirect that beforeRedirect refuses", async () => {
  const other = await serve();
  const server = await serve({ robots: redirectTo(`${other.url}/robots.txt`) });
  const beforeRedirect = () => {
    throw new Error("stay");
  };
  await polite({ respectRobots: true }, { beforeRedirect }).instance.get(server.url);
  expect(other.robotsRequests).toEqual([]);
});

test("one connection serves robots.txt, a retry and a redirect", async () => {
  const server = await serve({ answer: [429, redirectTo("/b"), 200] });
  const httpAgent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  await polite({ respectRobots: true }, { httpAgent }).instance.get(server.url);
  const ports = [...server.robotsRequests, ...server.requests].map((it) => it.remotePort);
  expect(new Set(ports).size).toBe(1);
});

describe.skipIf(lacksOpenssl())("over TLS", () => {
  const http2 = () => ({
    httpVersion: 2,
    http2Options: { ca: certificates().ca, sessionTimeout: 50 },
  });

  test.each([
    ["json", (data) => data.a],
    ["arraybuffer", (data) => JSON.parse(data).a],
    ["stream", async (data) => JSON.parse(await text(data)).a],
  ])("HTTP/2 is retried at the headers and cached, as %s", async (responseType, read) => {
    const zipped = { headers: { "content-encoding": "gzip" }, body: gzipSync('{"a":1}') };
    const throttled = { write: (response) => response.writeHead(429).write("start") };
    const server = await serve({ protocol: "http2", answer: [throttled, zipped] });
    const { instance } = polite({ respectRobots: true, cache: true }, { ...http2(), responseType });

    for (let call = 0; call < 2; call++) {
      expect(await read((await instance.get(server.url)).data)).toBe(1);
    }
    const versions = [...server.robotsRequests, ...server.requests].map((it) => it.httpVersion);
    expect(versions).toEqual(["2.0", "2.0", "2.0"]);
  });

  test.each([
    ["a redirect, which axios does not follow", redirectTo("/b"), {}, /status code 302/],
    ["maxContentLength", { body: "too long" }, { maxContentLength: 3 }, /maxContentLength/],
    ["a stalled body", endless(200), { timeout: 700 }, /timeout of 700ms/],
  ])("HTTP/2 fails as usual on %s", async (_name, answer, config, message) => {
    const server = await serve({ protocol: "http2", answer });
    const error = await polite({}, http2())
      .instance.get(server.url, config)
      .catch((it) => it);
    expect(error.message).toMatch(message);
    expect(error.config).toMatchObject({ httpVersion: 2, ...config });
  });

  test("a proxy in the config tunnels after a redirect to HTTPS", async () => {
    const secure = await serve({ protocol: "https" });
    const server = await serve({ answer: redirectTo(`https://localhost:${secure.port}/b`) });
    const proxy = closedAfterTest(await startProxy());
    const { instance } = polite(
      {},
      {
        proxy: { protocol: "http", host: "127.0.0.1", port: proxy.port },
        httpsAgent: new https.Agent({ ca: certificates().ca }),
      },
    );
    expect((await instance.get(server.url)).data).toBe("/b");
    expect(proxy.requests.map(({ method }) => method)).toEqual(["GET", "CONNECT"]);
  });
});

test.each([
  ["httpVersion 2", { httpVersion: 2 }],
  ["a custom transport", { transport: http }],
  ["a custom adapter", { adapter: async () => ({ status: 200 }) }],
])("`proxies` with %s says so, and sends nothing", async (name, config) => {
  const server = await serve();
  const proxy = closedAfterTest(await startProxy());
  await expect(
    polite({ proxies: [proxy.url] }, config).instance.get(server.url),
  ).rejects.toMatchObject({
    code: "YOINK_CONFIG",
    message: expect.stringContaining(name),
  });
  expect(server.requests).toEqual([]);
});
