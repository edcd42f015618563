import { expect, test } from "vitest";
import { allOk, expectPaced, queued, times, volley } from "../support/checks.js";
import { drivers } from "../support/clients.js";
import { ONE_TOKEN, scenario, stage, UNPACED } from "../support/scenario.js";

scenario("ten callers at once leave at the default 2 a second", async ({ serve, polite }) => {
  const server = await serve();
  const client = await polite({});
  const from = performance.now();

  expect(await volley(client, server, 10)).toEqual(allOk(10));

  expectPaced(server.requests, from, 500);
  expect(server.paths.toSorted()).toEqual(times(10, (index) => `/${index}`));
});

scenario("each leaves the moment it may, in order of arrival", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({});
  volley(client, server, 4);

  await client.arriveAt(server, [0, 500, 1000, 1500]);

  expect(server.paths).toEqual(["/0", "/1", "/2", "/3"]);
});

scenario("the bucket starts full", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({ requestsPerSecond: 10, burstSize: 3 });
  volley(client, server, 5);

  await client.arriveAt(server, [0, 0, 0, 100, 200]);
});

const DELAYED = { requestsPerSecond: 5, requestDelay: 500, respectRobots: false };

scenario("requestDelay is a floor for concurrent callers, not a gap", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen(DELAYED);
  volley(client, server, 10);
  await queued(client, 10);

  await client.arriveAt(
    server,
    times(10, (index) => 500 + 200 * index),
  );
});

scenario("requestDelay holds each of a series of calls", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen(DELAYED);

  for (let call = 0; call < 3; call++) {
    volley(client, server, 1);
    await client.arriveAt(server, [500]);
  }
});

scenario("configure changes the rate of requests already queued", async ({ serve, polite }) => {
  const server = await serve();
  const client = await polite(ONE_TOKEN);
  await client.request(server.url);
  const statuses = volley(client, server, 10);
  await queued(client, 10);

  const from = performance.now();
  client.yoink.configure({ requestsPerSecond: 20 });

  expect(await statuses).toEqual(allOk(10));
  expectPaced(server.requests.slice(1), from, 50);
});

scenario("a host with 100 waiting holds no slot from another", async ({ serve, polite }) => {
  const [slow, other] = [await serve(), await serve()];
  const client = await polite({ ...ONE_TOKEN, maxConcurrency: 2 });
  await client.request(slow.url);
  volley(client, slow, 100);
  await queued(client, 100);

  expect((await client.request(other.url)).status).toBe(200);
  expect(slow.requests).toHaveLength(1);
});

scenario("the most specific host rule wins, with a bucket per host", async ({ serve, frozen }) => {
  const [named, first, second] = [await serve(), await serve(), await serve()];
  const client = await frozen({
    ...UNPACED,
    hosts: {
      "127.0.0.1": { requestsPerSecond: 1, burstSize: 1 },
      [named.host]: { requestsPerSecond: 10, burstSize: 1 },
    },
  });
  await Promise.all([client.request(first.url), client.request(second.url)]);

  volley(client, first, 1);
  await client.arriveAt(first, [0, 1000]);
  volley(client, named, 2);
  await client.arriveAt(named, [0, 100]);
});

scenario("hosts with one key share a bucket", async ({ serve, frozen }) => {
  const [first, second] = [await serve(), await serve()];
  const client = await frozen({ key: "one site", respectRobots: false });
  await client.request(first.url);
  volley(client, second, 1);

  await client.arriveAt(second, [500]);
});

scenario("an excluded host gets no robots.txt fetch and no wait", async ({ serve, polite }) => {
  const server = await serve({ robots: "User-agent: *\nCrawl-delay: 600" });
  const client = await polite({ ...ONE_TOKEN, exclude: [server.host] });

  expect(await volley(client, server, 5)).toEqual(allOk(5));
  expect(server.robotsRequests).toEqual([]);
});

// One test for all drivers, since a stall stops every test in the process.
test("no clump follows an event loop blocked for 550 ms", async (context) => {
  const runs = await Promise.all(
    drivers.map(async (driver) => {
      const { serve, polite } = stage(context, driver);
      const [server, client] = [await serve(), await polite({ requestsPerSecond: 10 })];
      await client.request(server.url);
      return { server, client };
    }),
  );
  for (const { server, client } of runs) client.yoink.pause(server.host, "1s");
  const done = runs.map(({ server, client }) => volley(client, server, 15));
  await Promise.race(runs.map(({ server }) => server.received(2)));

  const waiting = runs.map(({ client }) => client.yoink.stats().queued);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 550);
  const wokeAt = performance.now();

  for (const [index, { server }] of runs.entries()) {
    expect(await done[index]).toEqual(allOk(15));
    expectPaced(server.requests.slice(-waiting[index]), wokeAt, 100);
  }
});
