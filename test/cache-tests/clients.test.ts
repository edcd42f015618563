// What one client can say that the others cannot.
import { once } from "node:events";
import { yoinkLimiter } from "@yoink/axios";
import { createFetch } from "@yoink/fetch";
import { yoinkHooks } from "@yoink/got";
import { yoinkDispatcher } from "@yoink/undici";
import axios from "axios";
import got from "got";
import { request } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { UNPACED } from "../support/scenario.js";
import { startServer } from "../support/server.js";

const CACHING = { ...UNPACED, cache: true };

async function serve(answer) {
  const server = await startServer({ answer });
  onTestFinished(() => server.close());
  return server;
}

function politeAxios(adapter = "http") {
  const instance = axios.create({ adapter, responseType: "text" });
  instance.interceptors.use(yoinkLimiter(CACHING));
  return instance;
}

const clients = {
  axios() {
    const instance = politeAxios();
    return async (url, { query, body }) =>
      (await instance.get(url, { params: query, data: body })).data;
  },
  got() {
    const instance = got.extend(yoinkHooks(CACHING), { allowGetBody: true });
    return (url, { query, body }) => instance(url, { searchParams: query, body }).text();
  },
  undici() {
    const dispatcher = yoinkDispatcher(CACHING);
    return async (url, options) => (await request(url, { dispatcher, ...options })).body.text();
  },
};

test.each(Object.keys(clients))("%s: a query or a GET's body is never mistaken", async (name) => {
  const server = await serve(({ path, body }) => ({ body: `${path}${body}` }));
  const get = clients[name]();
  const calls = [{ query: { q: 1 } }, { query: { q: 2 } }, { body: "a" }, {}, { body: "b" }];
  const bodies = [];

  for (const call of [...calls, calls[0]]) bodies.push(await get(server.url, call));

  expect(bodies).toEqual(["/?q=1", "/?q=2", "/a", "/", "/b", "/?q=1"]);
  expect(server.requests).toHaveLength(5);
});

test.each(["http", "fetch"])("axios (%s) rejects a cached 404 as any other", async (adapter) => {
  const server = await serve(404);
  const instance = politeAxios(adapter);

  await expect(instance.get(server.url)).rejects.toMatchObject({ status: 404 });
  await expect(instance.get(server.url)).rejects.toMatchObject({ status: 404 });
  expect(server.requests).toHaveLength(1);
});

test("cancelling an endless body returns, and closes its connection", async () => {
  let closed: Promise<unknown>;
  const server = await serve({
    write(response) {
      closed = once(response, "close");
      response.write("tick");
    },
  });
  const reader = (await createFetch(CACHING)(server.url)).body.getReader();
  await reader.read();

  await reader.cancel();

  await expect(closed).resolves.toBeDefined();
});

test("fetch checks integrity even where a response is stored", async () => {
  const server = await serve(200);
  const fetch = createFetch(CACHING);
  await (await fetch(server.url)).text();

  await expect(fetch(server.url, { integrity: `sha256-${"A".repeat(43)}=` })).rejects.toThrow();
});
