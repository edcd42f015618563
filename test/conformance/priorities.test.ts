import { expect } from "vitest";
import { queued, refusal, settle, started, volley } from "../support/checks.js";
import { ONE_TOKEN, scenario, UNPACED } from "../support/scenario.js";

const numberIn = (name: string) => (request) => Number(request.url.searchParams.get(name) ?? 1);

scenario("higher priority goes first, and equals in order", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({ priority: numberIn("p") });
  await client.request(server.url);
  for (const path of ["a?p=0", "b?p=5", "c?p=0", "d?p=5"]) {
    started(client.request(`${server.url}/${path}`));
  }
  await queued(client, 4);

  await client.arriveAt(server, [0, 500, 1000, 1500, 2000]);

  expect(server.paths.slice(1)).toEqual(["/b?p=5", "/d?p=5", "/a?p=0", "/c?p=0"]);
});

scenario("a costly request waits for its tokens, and is not overtaken", async (stage) => {
  const server = await stage.serve();
  const client = await stage.frozen({ requestsPerSecond: 1, burstSize: 3, cost: numberIn("cost") });
  for (const cost of [3, 3, 1]) started(client.request(`${server.url}/?cost=${cost}`));

  await client.arriveAt(server, [0, 3000, 4000]);
});

scenario("a cost that could never fit fails at once", async ({ serve, polite }) => {
  const server = await serve();
  const client = await polite({ burstSize: 3, cost: numberIn("cost") });

  const error = await refusal(client.request(`${server.url}/?cost=4`));
  await client.request(server.url);

  expect(error).toMatchObject({
    code: "YOINK_CONFIG",
    message: expect.stringMatching("burstSize"),
  });
  expect(server.paths).toEqual(["/"]);
});

scenario("with() sets priority and cost for the calls inside it", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen({ requestsPerSecond: 1, burstSize: 2 });
  await client.yoink.with({ cost: 2 }, () => client.request(`${server.url}/costly`));
  started(client.request(`${server.url}/plain`));
  await queued(client, 1);
  const urgent = async () => {
    await settle();
    return client.request(`${server.url}/urgent`);
  };
  started(client.yoink.with({ priority: 1 }, urgent));
  await queued(client, 2);

  await client.arriveAt(server, [0, 1000, 2000]);

  expect(server.paths).toEqual(["/costly", "/urgent", "/plain"]);
});

scenario("with() sets maxWait for the calls inside it alone", async ({ serve, polite }) => {
  const server = await serve();
  const client = await polite(ONE_TOKEN);
  await client.request(server.url);
  volley(client, server, 1);

  const error = await refusal(client.yoink.with({ maxWait: 50 }, () => client.request(server.url)));

  expect(error.code).toBe("YOINK_WAIT_TIMEOUT");
  await queued(client, 1);
});

scenario("schedule() and requests share a host's Crawl-delay", async ({ serve, frozen }) => {
  const server = await serve({ robots: "User-agent: *\nCrawl-delay: 4" });
  const client = await frozen(UNPACED);

  expect(await client.yoink.schedule(server.url, async () => "done")).toBe("done");
  volley(client, server, 1);

  await client.arriveAt(server, [4000]);
});

scenario("schedule() holds a slot that its own requests do not wait on", async (stage) => {
  const server = await stage.serve();
  const client = await stage.polite({ ...UNPACED, maxConcurrency: 1 });
  let finish: () => void;
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const work = client.yoink.schedule(server.url, async () => {
    await client.request(`${server.url}/inside`);
    await finished;
    throw new Error("the work failed");
  });
  started(work);
  await server.received(1);
  const outside = volley(client, server, 1);
  await queued(client, 1);
  await settle();
  expect(server.paths).toEqual(["/inside"]);

  finish();

  await expect(work).rejects.toThrow("the work failed");
  expect(await outside).toEqual([200]);
});

scenario("a 429 that schedule()'s work throws pauses the host", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen(UNPACED);
  const thrown = Object.assign(new Error("Too Many Requests"), {
    status: 429,
    headers: { "retry-after": "20" },
  });

  await expect(client.yoink.schedule(server.url, () => Promise.reject(thrown))).rejects.toBe(
    thrown,
  );

  const statuses = volley(client, server, 1);
  await client.arriveAt(server, [20_000]);
  expect(await statuses).toEqual([200]);
});
