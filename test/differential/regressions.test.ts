// Differences that random cases have found, each pinned to the right value.
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { yoinkLimiter } from "@yoink/axios";
import { createFetch } from "@yoink/fetch";
import { yoinkHooks } from "@yoink/got";
import axios from "axios";
import got from "got";
import { describe, expect, type TestContext, test } from "vitest";
import { type Script, startServer } from "../support/server.js";

const UNBINDING = { requestsPerSecond: 1e6, respectRobots: false, retry: false } as const;

const to = (location: string, headers = {}) => ({ status: 302, headers: { location, ...headers } });

async function serve({ onTestFinished }: TestContext, answer?: Script) {
  const server = await startServer({ answer });
  onTestFinished(server.close);
  return server;
}

describe.concurrent.for([
  ["bare fetch", () => fetch],
  ["@yoink/fetch", () => createFetch(UNBINDING)],
])("%s", ([, make]) => {
  test('mode "same-origin" follows no redirect to another origin', async (context) => {
    const other = await serve(context);
    const server = await serve(context, to(other.url));

    await expect(make()(server.url, { mode: "same-origin" })).rejects.toThrow("fetch failed");
    expect(other.requests).toEqual([]);
  });

  test('a response is of type "cors" once a redirect has left the origin', async (context) => {
    const other = await serve(context, () => to(server.url));
    const server = await serve(context, [to(other.url), 200]);

    expect((await make()(server.url)).clone().type).toBe("cors");
  });

  test("a user in a same-origin Location is reported, and not sent", async (context) => {
    const server = await serve(context, ({ path, headers }) =>
      path === "/" ? to(`http://u:p@${headers.host}/next#top`) : 200,
    );

    const { url } = await make()(server.url, { mode: "same-origin" });

    expect(url).toBe(`http://u:p@${server.host}/next`);
    expect(server.requests[1].headers.authorization).toBeUndefined();
  });

  test("a Location that is not UTF-8 is read as if it were", async (context) => {
    const moved = "HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: /caf\xe9\r\n\r\n";
    const server = await serve(context, [{ write: (it) => it.socket.end(moved, "latin1") }, 200]);

    await make()(server.url);

    expect(server.paths).toEqual(["/", "/caf%EF%BF%BD"]);
  });

  test("a redirect narrows the referrer, and never widens it", async (context) => {
    const policies = ["origin", "unsafe-url"];
    const redirects = policies.map((policy) => to("/", { "referrer-policy": policy }));
    const server = await serve(context, [...redirects, 200]);
    const [referrer, origin] = [`${server.url}/secret`, `${server.url}/`];

    await make()(server.url, { referrer });

    const sent = server.requests.map(({ headers }) => headers.referer);
    expect(sent).toEqual([referrer, origin, origin]);
  });

  test("an init makes a Request forget its referrer", async (context) => {
    const server = await serve(context);

    await make()(new Request(server.url, { referrer: server.url }), { method: "GET" });

    expect(server.requests[0].headers.referer).toBeUndefined();
  });
});

test("a fetch that times out while `classify` reads it fails as a timeout", async (context) => {
  const server = await serve(context, { write: (response) => response.write("half") });
  const classify = async (response) => void (await response.text());
  const politeFetch = createFetch({ ...UNBINDING, timeout: 500, classify });

  const text = politeFetch(server.url).then((response) => response.text());

  await expect(text).rejects.toMatchObject({ name: "TimeoutError" });
});

test("an aborted body that the cache was copying fails, and does not seem empty", async (context) => {
  const server = await serve(context, { write: (response) => response.write("half") });
  const controller = new AbortController();
  const politeFetch = createFetch({ ...UNBINDING, cache: true });
  const response = await politeFetch(server.url, { signal: controller.signal });

  controller.abort();

  await expect(buffer(response.body)).rejects.toBe(controller.signal.reason);
});

test("axios's timeout is no empty 200 while `classify` reads its fetch", async (context) => {
  const server = await serve(context, { write: (response) => response.write("half") });
  const instance = axios.create({ adapter: "fetch", timeout: 500, responseType: "stream" });
  const classify = async (response) => void (await response.text());
  instance.interceptors.use(yoinkLimiter({ ...UNBINDING, classify }));

  const body = instance.get(server.url).then(({ data }) => buffer(data));

  await expect(body).rejects.toThrow(/timeout/);
});

test("axios sends a form's headers after a 307 as it did before", async (context) => {
  const server = await serve(context, [{ ...to("/next"), status: 307 }, 200]);
  const instance = axios.create();
  instance.interceptors.use(yoinkLimiter(UNBINDING));

  await instance.postForm(server.url, { a: 1 }, { headers: { "x-name": "café" } });

  expect(server.requests[1].headers["x-name"]).toBe(server.requests[0].headers["x-name"]);
});

test("a got stream's HTTPError has its body, though the socket closed while held", async (context) => {
  const forbidden = "HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\nno";
  const server = await serve(context, { write: (response) => response.socket.end(forbidden) });
  const classify = () => sleep(100, undefined);
  const client = got.extend(yoinkHooks({ ...UNBINDING, classify }));

  const [error] = await once(client.stream(server.url), "error");

  expect(error.response.body).toBe("no");
});
