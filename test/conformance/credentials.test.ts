import { expect } from "vitest";
import { allOk, everythingIn, failure, queued, times, volley } from "../support/checks.js";
import { QUICK_RETRIES, scenario, UNPACED } from "../support/scenario.js";
import { RESET, type RecordingServer, SILENCE } from "../support/server.js";

const KEYS = ["secret-a", "secret-b", "secret-c"];

// Not Authorization, which clients would strip from a redirect by themselves.
const pool = ({ host }: RecordingServer, rule = {}) => ({
  hosts: { [host]: { ...rule, credentials: { header: "X-Api-Key", values: KEYS } } },
});

const keysSeenBy = ({ requests }: RecordingServer) =>
  requests.map(({ headers }) => headers["x-api-key"]);

const toFirstKey = (answer) => (arrival) =>
  arrival.headers["x-api-key"] === KEYS[0] ? answer : 200;

scenario("three keys give three times one key's rate", async ({ serve, frozen }) => {
  const server = await serve();
  const client = await frozen(pool(server, { requestsPerSecond: 1 }));
  volley(client, server, 6);

  await client.arriveAt(server, [0, 0, 0, 1000, 1000, 1000]);

  expect(keysSeenBy(server).slice(0, 3).sort()).toEqual(KEYS);
  expect(keysSeenBy(server).slice(3).sort()).toEqual(KEYS);
});

scenario("each key has its own concurrency", async ({ serve, polite }) => {
  const server = await serve({ answer: SILENCE });
  const client = await polite({ ...UNPACED, ...pool(server, { maxConcurrencyPerHost: 1 }) });
  volley(client, server, 5);

  await server.received(3);
  await queued(client, 2);

  expect(keysSeenBy(server).sort()).toEqual(KEYS);
});

const SETBACKS = {
  throttled: { status: 429, headers: { "retry-after": "600" } },
  "out of quota": { headers: { "ratelimit-remaining": 0, "ratelimit-reset": 600 } },
};

for (const [setback, answer] of Object.entries(SETBACKS)) {
  scenario(`when one key is ${setback}, the other two carry on`, async ({ serve, polite }) => {
    const server = await serve({ answer: toFirstKey(answer) });
    const client = await polite({ maxConcurrency: 1, ...pool(server, { requestsPerSecond: 10 }) });

    expect(await volley(client, server, 9)).toEqual(allOk(9));

    expect(keysSeenBy(server).filter((key) => key === KEYS[0])).toHaveLength(1);
    expect(new Set(keysSeenBy(server)).size).toBe(3);
  });
}

scenario("a key that gets a 401 is set aside, with a warning that hides it", async (stage) => {
  const server = await stage.serve({ answer: [401, 200] });
  const client = await stage.polite({ ...QUICK_RETRIES, ...pool(server) });

  await client.request(server.url);
  expect(await volley(client, server, 8)).toEqual(allOk(8));

  const [rejected, ...later] = keysSeenBy(server);
  expect(later).not.toContain(rejected);
  expect(client.events.warning).toHaveLength(1);
  expect(everythingIn(client.events)).not.toContain("secret");
});

scenario("no key goes to another host, over a redirect or with robots.txt", async (stage) => {
  const other = await stage.serve();
  const server = await stage.serve({ answer: { status: 307, headers: { location: other.url } } });
  const client = await stage.polite({ ...UNPACED, ...pool(server) });

  await client.request(server.url);
  await client.request(other.url);

  expect(KEYS).toContain(keysSeenBy(server)[0]);
  expect(other.requests).toHaveLength(2);
  const elsewhere = [...other.requests, ...other.robotsRequests, ...server.robotsRequests];
  expect(everythingIn(elsewhere)).not.toContain("secret");
});

scenario("another host cannot borrow a key by redirecting to its owner", async (stage) => {
  const server = await stage.serve();
  const other = await stage.serve({ answer: { status: 307, headers: { location: server.url } } });
  const client = await stage.polite({ ...UNPACED, ...pool(server) });

  await client.request(other.url);

  expect(keysSeenBy(server)).toEqual([undefined]);
});

scenario("no key shows in errors, events, stats or explanations", async ({ serve, polite }) => {
  const server = await serve({ answer: [429, RESET] });
  const client = await polite({ ...QUICK_RETRIES, ...pool(server) });

  const error = await failure(client.request(server.url));

  expect(keysSeenBy(server)).toEqual(times(3, () => expect.toBeOneOf(KEYS)));
  const { yoink, events } = client;
  const shown = [error, events, yoink.stats(), await yoink.explain(server.url)];
  expect(everythingIn(shown).match(/.*secret.*/g)).toBeNull();
});
