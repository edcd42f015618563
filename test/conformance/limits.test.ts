import { expect } from "vitest";
import { allOk, refusal, times, volley } from "../support/checks.js";
import { scenario, UNPACED } from "../support/scenario.js";

const HOUR_MS = 3_600_000;

scenario("a window slides: calls just before a second ends gain nothing", async (stage) => {
  const server = await stage.serve();
  const limits = [{ limit: 5, per: "1s" }];
  const client = await stage.frozen({ ...UNPACED, limits }, Date.parse("2030-01-01T00:00:00Z"));
  await client.clock.advance(990);
  volley(client, server, 10);

  await client.arriveAt(server, [...times(5, () => 0), ...times(5, () => 1000)]);
});

scenario("no span of a window's length holds more than its limit", async ({ serve, polite }) => {
  const server = await serve();
  const client = await polite({ ...UNPACED, limits: [{ limit: 5, per: "1s" }] });
  const from = performance.now();

  expect(await volley(client, server, 11)).toEqual(allOk(11));

  expect(server.requests[5].at - from).toBeGreaterThanOrEqual(1000);
  expect(server.requests[10].at - from).toBeGreaterThanOrEqual(2000);
});

scenario("at 2 a second, calls at 0, 600 and 1100 ms all leave at once", async (stage) => {
  const server = await stage.serve();
  const client = await stage.frozen({ ...UNPACED, limits: [{ limit: 2, per: "1s" }] });

  for (const stepMs of [0, 600, 500]) {
    await client.clock.advance(stepMs);
    await client.request(server.url);
  }
  volley(client, server, 1);

  await client.arriveAt(server, [0, 0, 0, 500]);
});

scenario("several windows all hold", async ({ serve, frozen }) => {
  const server = await serve();
  const limits = [
    { limit: 2, per: "1s" },
    { limit: 3, per: "1m" },
  ];
  const client = await frozen({ ...UNPACED, limits });
  volley(client, server, 4);

  await client.arriveAt(server, [0, 0, 1000, 60_000]);
});

scenario("a daily quota resumes at midnight in its time zone", async ({ serve, frozen }) => {
  const server = await serve();
  const limits = [{ limit: 2, per: "day", timeZone: "America/Los_Angeles" }];
  const client = await frozen({ ...UNPACED, limits }, Date.parse("2030-07-01T23:59:00-07:00"));
  volley(client, server, 3);

  await client.arriveAt(server, [0, 0, 60_000]);
});

scenario("the user's own limit is not a hold, so maxHold does not end it", async (stage) => {
  const server = await stage.serve();
  const client = await stage.frozen({ limits: [{ limit: 1, per: "5h" }] });
  volley(client, server, 2);

  await client.arriveAt(server, [0, 5 * HOUR_MS]);
});

scenario("limits raise the default rate to their average", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({ limits: [{ limit: 600, per: "1m" }] });
  volley(client, server, 3);

  await client.arriveAt(server, [0, 100, 200]);
});

scenario("a window's cost is settled from the response", async ({ serve, frozen }) => {
  const server = await serve({ answer: { headers: { "x-tokens": 95 } } });
  const settle = ({ headers }) => Number(headers.get("x-tokens"));
  const limits = [{ limit: 100, per: "1m", cost: () => 10, settle }];
  const client = await frozen({ ...UNPACED, limits });
  await client.request(server.url);
  volley(client, server, 1);

  await client.arriveAt(server, [0, 60_000]);
});

scenario("a cost that no window could hold fails at once", async ({ serve, polite }) => {
  const server = await serve();
  const client = await polite({ limits: [{ limit: 100, per: "1m", cost: () => 101 }] });

  expect(await refusal(client.request(server.url))).toMatchObject({ code: "YOINK_CONFIG" });
  expect(server.requests).toEqual([]);
});
