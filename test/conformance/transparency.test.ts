import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { allOk, failure, shapeOf, times, volley } from "../support/checks.js";
import { drivers } from "../support/clients.js";
import { ONE_TOKEN, QUICK_RETRIES, scenario, UNPACED } from "../support/scenario.js";
import { SILENCE } from "../support/server.js";

const withOwnTimeout = drivers.filter(({ hasOwnTimeout }) => hasOwnTimeout);

scenario("the server and the caller see what they would with the bare client", async (stage) => {
  const headers = { "set-cookie": ["a=1", "b=2"], "content-encoding": "gzip", date: "today" };
  const server = await stage.serve({ answer: { status: 404, headers, body: gzipSync("gone") } });
  const [bare, client] = [await stage.bare(), await stage.polite(UNPACED)];
  const calls = [
    {},
    { method: "HEAD" },
    { method: "PUT", headers: { "X-Mixed-Case": "1", "Content-Type": "text/plain" }, body: "Zoë" },
  ];

  for (const call of calls) {
    const url = `${server.url}/a%20b?c=d&c=e`;
    expect(await client.request(url, call)).toEqual(await bare.request(url, call));

    const [polite, plain] = server.requests
      .slice(-2)
      .map(({ method, path, rawHeaders, body }) => ({ method, path, rawHeaders, body }));
    expect(polite).toEqual(plain);
  }
});

scenario("bad and non-HTTP URLs end as in the bare client, at no cost", async (stage) => {
  const [bare, client] = [await stage.bare(), await stage.polite(ONE_TOKEN)];
  const urls = ["not a url", "/relative", "http://", "gopher://127.0.0.1/", "data:,a", "data:,b"];

  for (const url of urls) {
    const ending = ({ request }) => request(url).catch(shapeOf);
    expect(await ending(client), url).toEqual(await ending(bare));
  }
  expect(client.yoink.stats().total).toBe(0);
});

scenario("a refused connection fails as in the bare client", async ({ bare, polite, deadUrl }) => {
  const url = await deadUrl();
  const ending = async ({ request }) => shapeOf(await failure(request(url, { method: "POST" })));

  expect(await ending(await polite(QUICK_RETRIES))).toEqual(await ending(await bare()));
});

scenario("an abort on the wire fails as in the bare client, and is not retried", async (stage) => {
  const server = await stage.serve({ answer: SILENCE });
  const shapes = [];

  for (const client of [await stage.polite(QUICK_RETRIES), await stage.bare()]) {
    const controller = new AbortController();
    const error = failure(client.request(server.url, { signal: controller.signal }));
    await server.received(shapes.length + 1);
    controller.abort();
    shapes.push(shapeOf(await error));
  }

  expect(shapes[0]).toEqual(shapes[1]);
  expect(server.requests).toHaveLength(2);
});

scenario(
  "the client's own timeout does not count the queue",
  async ({ serve, polite }) => {
    const server = await serve();
    const client = await polite({ requestsPerSecond: 10, retry: false });
    // Long enough for a busy machine to answer in, and shorter than any of these waits.
    const timeoutMs = 2500;
    client.yoink.pause(server.host, timeoutMs + 1000);

    expect(await volley(client, server, 20, { timeoutMs })).toEqual(allOk(20));
  },
  withOwnTimeout,
);

scenario(
  "the client's own timeout still ends a silent request",
  async ({ serve, polite, bare }) => {
    const server = await serve({ answer: SILENCE });
    const call = { method: "POST", timeoutMs: 200 };
    const ending = async ({ request }) => shapeOf(await failure(request(server.url, call)));

    expect(await ending(await polite(UNPACED))).toEqual(await ending(await bare()));
  },
  withOwnTimeout,
);

scenario("each call is sent, and resent, in its own async context", async (stage) => {
  const server = await stage.serve({ answer: [500, 200] });
  const client = await stage.polite({ ...QUICK_RETRIES, requestsPerSecond: 20, burstSize: 1 });
  const context = new AsyncLocalStorage<string>();
  const sent: [string, string | undefined][] = [];
  const prefix = `/${server.port}/`;
  // What tracing libraries listen to: one channel for node:http, one for undici and fetch.
  const onSend = ({ request }) => {
    if (request.path.startsWith(prefix)) sent.push([request.path, context.getStore()]);
  };
  for (const channel of ["http.client.request.start", "undici:request:create"]) {
    subscribe(channel, onSend);
    stage.kept({ close: () => unsubscribe(channel, onSend) });
  }

  const paths = times(4, (index) => `${prefix}${index}`);
  await Promise.all(
    paths.map((path) => context.run(path, () => client.request(server.url + path))),
  );

  expect(sent).toHaveLength(5);
  for (const [path, store] of sent) expect(store).toBe(path);
});
