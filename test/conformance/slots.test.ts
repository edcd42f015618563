import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { allOk, failure, queued, settle, started, volley } from "../support/checks.js";
import { QUICK_RETRIES, scenario, UNPACED } from "../support/scenario.js";
import { RESET, SILENCE } from "../support/server.js";

const ONE_SLOT = { ...QUICK_RETRIES, maxConcurrency: 1 };

scenario("maxConcurrency is used in full, across hosts", async ({ serve, polite }) => {
  const [first, second] = [await serve({ answer: SILENCE }), await serve({ answer: SILENCE })];
  const client = await polite({ ...UNPACED, maxConcurrency: 3, respectRobots: false });
  volley(client, first, 2);
  await first.received(2);
  volley(client, second, 4);

  await second.received(1);
  await queued(client, 3);
  await settle();

  expect(second.requests).toHaveLength(1);
  expect(client.yoink.stats().inFlight).toBe(3);
});

scenario("maxConcurrencyPerHost binds each host alone", async ({ serve, polite }) => {
  const [stuck, other] = [
    await serve({ answer: SILENCE }),
    await serve({ answer: { delayMs: 20 } }),
  ];
  const client = await polite({ ...UNPACED, maxConcurrencyPerHost: 2 });
  volley(client, stuck, 4);
  await stuck.received(2);

  expect(await volley(client, other, 8)).toEqual(allOk(8));

  expect(other.peakConcurrency).toBeLessThanOrEqual(2);
  expect(stuck.requests).toHaveLength(2);
});

scenario("a slot lasts while its body is being read", async ({ serve, frozen }) => {
  let slow: ServerResponse;
  const write = (response: ServerResponse) => {
    slow = response;
    response.write("begun, ");
  };
  const server = await serve({ answer: [{ write }, 200] });
  const client = await frozen(ONE_SLOT);
  const first = started(client.request(server.url));
  await server.received(1);
  const second = volley(client, server, 1);
  await queued(client, 1);

  for (let step = 0; step < 3; step++) {
    await sleep(150);
    await client.clock.advance(1000);
  }
  await settle();
  expect(server.requests).toHaveLength(1);
  slow.end("ended");

  expect((await first).body).toBe("begun, ended");
  expect(await second).toEqual([200]);
});

scenario("an attempt that will be retried frees its slot at its headers", async (stage) => {
  const endless = { write: (response) => response.writeHead(503).write("never ends") };
  const server = await stage.serve({ answer: [endless, 200] });
  const client = await stage.polite(ONE_SLOT);

  expect(await volley(client, server, 2)).toEqual(allOk(2));
});

scenario("a failed connection frees its slot", async ({ serve, polite, deadUrl }) => {
  const server = await serve({ answer: [RESET, 200] });
  const client = await polite({ ...ONE_SLOT, retry: false, respectRobots: false });

  await failure(client.request(await deadUrl()));
  await failure(client.request(server.url));

  expect(await volley(client, server, 1)).toEqual([200]);
});

scenario("a body that breaks off frees its slot", async ({ serve, polite }) => {
  const write = (response: ServerResponse) =>
    response.writeHead(200, { "content-length": 100 }).write("half", () => response.destroy());
  const server = await serve({ answer: [{ write }, 200] });
  const client = await polite({ ...ONE_SLOT, retry: false });

  await failure(client.request(server.url));

  expect(await volley(client, server, 1)).toEqual([200]);
});

scenario("a response with no body frees its slot", async ({ serve, frozen }) => {
  const server = await serve({ answer: [204, 200] });
  const client = await frozen(ONE_SLOT);

  await client.request(server.url);
  await client.request(server.url, { method: "HEAD" });

  expect(await volley(client, server, 1)).toEqual([200]);
});
