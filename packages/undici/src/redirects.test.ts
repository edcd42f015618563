import undici from "undici";
import { expect, test } from "vitest";
import { FAST, polite, serve, warningsOf } from "../test/support.js";
import { findYoinkError, yoinkInterceptor } from "./index.js";
import { UNDICI_MAJOR } from "./peer.js";

const { Agent, request } = undici;
const moved = (location) => ({ status: 302, headers: { location } });
const redirects = () => undici.interceptors.redirect({ maxRedirections: 5 });
const keyFor = ({ host }) => ({ [host]: { credentials: { header: "x-key", values: ["secret"] } } });

const followers = {
  "Node's fetch": (url, dispatcher) => fetch(url, { dispatcher }),
  "undici's fetch": (url, dispatcher) => undici.fetch(url, { dispatcher }),
  "the interceptor": (url, ours) => request(url, { dispatcher: ours.compose(redirects()) }),
  ...(UNDICI_MAJOR === 6 && {
    maxRedirections: (url, dispatcher) => request(url, { dispatcher, maxRedirections: 5 }),
  }),
};

test.each(Object.keys(followers))("a hop followed by %s stays in its call", async (name) => {
  const target = await serve();
  const source = await serve({ answer: moved(`${target.url}/a b?c#fragment`) });
  const dispatcher = polite({ hosts: keyFor(target) });

  await Promise.all([1, 2, 3].map(() => followers[name](source.url, dispatcher)));
  await followers[name](`${target.url}/a b?c`, dispatcher);

  const keys = target.requests.map(({ headers }) => headers["x-key"]);
  expect(keys).toEqual([undefined, undefined, undefined, "secret"]);
  expect(dispatcher.yoink.stats().total).toBe(7);
});

test("a redirect that nobody follows lends its call to no later request", async () => {
  const target = await serve();
  const source = await serve({ answer: moved(target.url) });
  const dispatcher = polite({ hosts: keyFor(target) });

  await (await request(source.url, { dispatcher })).body.dump();
  await request(target.url, { dispatcher });
  await fetch(source.url, { dispatcher, redirect: "manual" });
  await new Promise(setImmediate);
  await fetch(target.url, { dispatcher });

  expect(target.requests.map(({ headers }) => headers["x-key"])).toEqual(["secret", "secret"]);
});

const hiders = {
  "the order of compose": (interceptor) => new Agent().compose(redirects(), interceptor),
  ...(UNDICI_MAJOR === 6 && {
    "an Agent's maxRedirections": (ours) => new Agent({ maxRedirections: 5 }).compose(ours),
  }),
};

test.each(Object.keys(hiders))("hops hidden by %s draw one warning", async (name) => {
  const server = await serve({ answer: ({ path }) => (path === "/end" ? 200 : moved("/end")) });
  const interceptor = yoinkInterceptor(FAST);
  const warnings = warningsOf(interceptor);
  const dispatcher = hiders[name](interceptor);

  await request(server.url, { dispatcher });
  const { statusCode, context } = await request(server.url, { dispatcher });

  expect(statusCode).toBe(200);
  expect(context.history.map(({ pathname }) => pathname)).toEqual(["/", "/end"]);
  expect(warnings).toEqual([expect.stringContaining("hops are not paced")]);
});

test.each(Object.keys(hiders))("a hop hidden by %s never carries a pool key", async (name) => {
  const target = await serve();
  const source = await serve({ answer: moved(target.url) });
  const interceptor = yoinkInterceptor({ ...FAST, hosts: keyFor(source) });
  warningsOf(interceptor);

  const error = await request(source.url, { dispatcher: hiders[name](interceptor) }).catch(
    (e) => e,
  );

  expect(findYoinkError(error)?.code).toBe("YOINK_CONFIG");
  expect(target.requests).toEqual([]);
});

test("robots.txt moves to another host only for a call that is known to follow", async () => {
  const elsewhere = await serve();
  const site = await serve({ robots: moved(`${elsewhere.url}/robots.txt`) });
  const fresh = () => polite({ respectRobots: true });

  await request(site.url, { dispatcher: fresh() });
  await fetch(site.url, { dispatcher: fresh(), redirect: "error" });
  expect(elsewhere.robotsRequests).toHaveLength(0);

  await request(site.url, { dispatcher: fresh().compose(redirects()) });
  expect(elsewhere.robotsRequests).toHaveLength(1);
});
