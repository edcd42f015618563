import { createServer } from "node:net";
import undici from "undici";
import { describe, expect, onTestFinished, test } from "vitest";
import { listen } from "../../../test/support/loopback.js";
import { startProxy } from "../../../test/support/proxy.js";
import { certificates, lacksOpenssl } from "../../../test/support/tls.js";
import { FAST, polite, serve, THROTTLED, warningsOf } from "../test/support.js";
import { yoinkInterceptor } from "./index.js";

const { Agent, MockAgent, ProxyAgent, request } = undici;

async function proxyServer(options?) {
  const proxy = await startProxy(options);
  onTestFinished(proxy.close);
  return proxy;
}

test("MockAgent matches bodies and plays a 429, for request and for fetch", async () => {
  const { url, requests } = await serve();
  const mock = new MockAgent();
  mock.disableNetConnect();
  for (const status of [429, 200, 429, 200]) {
    mock.get(url).intercept({ path: "/", method: "POST", body: "hi" }).reply(status, `${status}`);
  }
  const init = { dispatcher: polite({}, mock), method: "POST", body: "hi" };

  expect(await (await request(url, init)).body.text()).toBe("200");
  expect(await (await undici.fetch(url, init)).text()).toBe("200");
  mock.assertNoPendingInterceptors();
  expect(requests).toEqual([]);
});

test("a ProxyAgent beneath carries robots.txt and every attempt", async () => {
  const [server, proxy] = [await serve({ answer: [THROTTLED, 200] }), await proxyServer()];
  const dispatcher = polite({ respectRobots: true }, new ProxyAgent(proxy.url));

  expect((await fetch(server.url, { dispatcher })).status).toBe(200);

  const arrivals = [...server.robotsRequests, ...server.requests];
  expect(arrivals.map(proxy.carried)).toEqual([true, true, true]);
  expect(Object.keys(dispatcher.yoink.stats().hosts)).toEqual([server.host]);
});

test("`proxies` forwards plain HTTP without a tunnel, query and password included", async () => {
  const server = await serve();
  const proxy = await proxyServer({ auth: { username: "u@x", password: "p:/%" } });
  const dispatcher = polite({ proxies: [proxy.url] });

  const { body } = await request(`${server.url}/a`, { dispatcher, query: { b: "c" } });

  expect(await body.text()).toBe("/a?b=c");
  expect(proxy.requests).toMatchObject([{ method: "GET", target: `${server.url}/a?b=c` }]);
  expect(server.requests[0].headers.host).toBe(server.host);
});

describe.skipIf(lacksOpenssl())("with a private CA", () => {
  const trusting = (options = {}) => new Agent({ connect: { ca: certificates().ca }, ...options });

  test("HTTP/2 is retried, and its large bodies and repeated headers arrive", async () => {
    const whole = { headers: { "set-cookie": ["a", "b"] }, body: "x".repeat(2_000_000) };
    const server = await serve({ protocol: "http2", answer: [THROTTLED, whole, THROTTLED, whole] });
    const dispatcher = polite({ respectRobots: true }, trusting({ allowH2: true }));

    const requested = await request(server.url, { dispatcher });
    expect(await requested.body.text()).toHaveLength(2_000_000);
    const fetched = await fetch(server.url, { dispatcher, method: "POST", body: "hi" });
    expect(await fetched.text()).toHaveLength(2_000_000);

    expect(requested.headers["set-cookie"]).toEqual(["a", "b"]);
    expect(fetched.headers.getSetCookie()).toEqual(["a", "b"]);
    const arrivals = [...server.robotsRequests, ...server.requests];
    expect(arrivals.map(({ httpVersion }) => httpVersion)).toEqual(Array(5).fill("2.0"));
  });

  test("`proxies` keeps the agent's TLS, and leaves proxies that refuse or drop", async () => {
    const server = await serve({ protocol: "http2" });
    const locked = await proxyServer({ auth: { username: "u", password: "p" } });
    const dropping = await listen(
      createServer((socket) => socket.once("data", () => socket.end())),
    );
    onTestFinished(dropping.close);
    const working = await proxyServer({ auth: { username: "u", password: "p" } });
    const proxies = [locked.port, dropping.port].map((port) => `http://127.0.0.1:${port}`);
    const dispatcher = polite({ proxies: [...proxies, working.url] }, trusting({ allowH2: true }));
    warningsOf(dispatcher);

    expect(await (await request(server.url, { dispatcher })).body.text()).toBe("/");

    expect(locked.requests).toMatchObject([{ refused: 407 }]);
    expect(server.requests.map(working.carried)).toEqual([true]);
    expect(server.requests[0].httpVersion).toBe("2.0");
  });

  test("`proxies` beneath an interceptor says that it cannot keep the agent's TLS", async () => {
    const [server, proxy] = [await serve({ protocol: "https" }), await proxyServer()];
    const interceptor = yoinkInterceptor({ ...FAST, proxies: [proxy.url] });
    const warnings = warningsOf(interceptor);

    const call = request(server.url, { dispatcher: trusting().compose(interceptor) });

    await expect(call).rejects.toThrow(/certificate/);
    expect(warnings).toEqual([expect.stringContaining("default TLS settings")]);
    expect(server.requests).toEqual([]);
  });
});
