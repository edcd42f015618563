import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { allOk, everythingIn, failure, volley } from "../support/checks.js";
import { runInChild } from "../support/child.js";
import type { ForwardProxy } from "../support/proxy.js";
import { QUICK_RETRIES, scenario, UNPACED } from "../support/scenario.js";
import type { Arrival } from "../support/server.js";
import { certificates, lacksOpenssl } from "../support/tls.js";

const auth = { username: "user", password: "secret p@ss" };
const through = (proxies: { url: string }[]) => ({ proxies: proxies.map(({ url }) => url) });

/** Which proxy carried each arrival, or -1 for a direct connection. */
const routesOf = (arrivals: Arrival[], proxies: ForwardProxy[]) =>
  arrivals.map((arrival) => proxies.findIndex((proxy) => proxy.carried(arrival)));

scenario("proxies are used in turn, for robots.txt too", async ({ serve, proxy, polite }) => {
  const [server, proxies] = [await serve(), [await proxy(), await proxy(), await proxy({ auth })]];
  const client = await polite({ ...UNPACED, ...through(proxies) });

  for (let call = 0; call < 6; call++) expect((await client.request(server.url)).body).toBe("/");

  const routes = routesOf(server.requests, proxies);
  expect(routes.slice(0, 3).sort()).toEqual([0, 1, 2]);
  expect(routes.slice(3)).toEqual(routes.slice(0, 3));
  expect(routesOf(server.robotsRequests, proxies)).toEqual([expect.toBeOneOf([0, 1, 2])]);
});

scenario("HTTPS targets are tunnelled in turn, whatever NO_PROXY says", async (stage) => {
  stage.skip(lacksOpenssl(), "openssl is missing. Install it: sudo apt-get install openssl");
  const server = await stage.serve({ protocol: "https" });
  const proxies = [await stage.proxy(), await stage.proxy({ auth })];
  // Only a new process can be told to trust an authority everywhere.
  const folder = await mkdtemp(join(tmpdir(), "yoink-ca-"));
  stage.kept({ close: () => rm(folder, { recursive: true }) });
  const env = { NODE_EXTRA_CA_CERTS: join(folder, "ca.pem"), NO_PROXY: "*", no_proxy: "*" };
  await writeFile(env.NODE_EXTRA_CA_CERTS, certificates().ca);
  const options = { ...QUICK_RETRIES, ...through([{ url: await stage.deadUrl() }, ...proxies]) };

  const job = { options, urls: Array(4).fill(server.url) };
  const { statuses, stderr } = await runInChild(stage.driver, job, env);

  expect(statuses).toEqual(allOk(4));
  expect(routesOf(server.requests, proxies).sort()).toEqual([0, 0, 1, 1]);
  expect(routesOf(server.robotsRequests, proxies)).toEqual([expect.toBeOneOf([0, 1])]);
  for (const { method } of proxies.flatMap(({ requests }) => requests)) {
    expect(method).toBe("CONNECT");
  }
  expect(everythingIn(server.requests)).not.toMatch(/proxy-authorization/i);
  expect(stderr).not.toContain("secret");
});

scenario("a host's rate and pause hold across three proxies", async ({ serve, proxy, frozen }) => {
  const server = await serve({ answer: [{ status: 429, headers: { "retry-after": "20" } }, 200] });
  const proxies = [await proxy(), await proxy(), await proxy()];
  const client = await frozen({ adaptive: false, ...through(proxies) });
  volley(client, server, 3);

  await client.arriveAt(server, [0, 20_000, 20_500, 21_000]);

  expect(routesOf(server.requests, proxies)).not.toContain(-1);
});

scenario("every hop of a redirect goes through a proxy", async ({ serve, proxy, polite }) => {
  const [target, proxies] = [await serve(), [await proxy()]];
  const source = await serve({ answer: { status: 302, headers: { location: target.url } } });
  const client = await polite({ ...UNPACED, ...through(proxies) });

  await client.request(source.url);

  const arrivals = [...source.requests, ...target.robotsRequests, ...target.requests];
  expect(routesOf(arrivals, proxies)).toEqual([0, 0, 0]);
});

scenario("a dead proxy costs no request, not even a POST", async (stage) => {
  const [server, live] = [await stage.serve(), await stage.proxy()];
  const proxies = through([{ url: await stage.deadUrl() }, live]);
  const client = await stage.polite({ ...QUICK_RETRIES, respectRobots: false, ...proxies });

  expect(await volley(client, server, 4, { method: "POST", body: "order" })).toEqual(allOk(4));

  expect(routesOf(server.requests, [live])).toEqual([0, 0, 0, 0]);
  expect(server.requests.map(({ body }) => String(body))).toEqual(Array(4).fill("order"));
});

scenario("a proxy that refuses us is rested", async ({ serve, proxy, polite }) => {
  const [server, live, refusing] = [await serve(), await proxy(), await proxy({ auth })];
  const proxies = through([{ url: refusing.url.replace("secret", "wrong") }, live]);
  const client = await polite({ ...QUICK_RETRIES, respectRobots: false, ...proxies });

  for (let call = 0; call < 5; call++) expect((await client.request(server.url)).status).toBe(200);

  expect(refusing.requests).toMatchObject([{ refused: 407 }]);
});

scenario("with every proxy dead nothing goes direct, and no password shows", async (stage) => {
  const server = await stage.serve();
  const dead = (await stage.deadUrl()).replace("//", "//user:secret@");
  const client = await stage.polite({ ...QUICK_RETRIES, maxWait: "2s", proxies: [dead] });

  const error = await failure(client.request(server.url));

  expect([...server.requests, ...server.robotsRequests]).toEqual([]);
  const shown = everythingIn([error, client.events, client.yoink.stats()]);
  expect(shown.match(new RegExp(`.*(secret|${btoa("user:secret")}).*`, "g"))).toBeNull();
});
