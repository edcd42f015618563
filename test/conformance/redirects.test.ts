import { expect } from "vitest";
import { failure, queued, refusal, shapeOf, volley } from "../support/checks.js";
import { QUICK_RETRIES, scenario, UNPACED } from "../support/scenario.js";
import type { Arrival } from "../support/server.js";

const redirect = (location: string, status = 302) => ({ status, headers: { location } });

scenario("every hop takes a token, and keeps its call's place", async ({ serve, frozen }) => {
  const server = await serve({ answer: [redirect("/hop"), redirect("/end"), 200] });
  const client = await frozen({});
  volley(client, server, 2);

  await client.arriveAt(server, [0, 500, 1000, 1500]);

  expect(server.paths).toEqual(["/0", "/hop", "/end", "/1"]);
});

scenario("a hop to another host waits on that host's bucket", async ({ serve, frozen }) => {
  const target = await serve();
  const source = await serve({ answer: redirect(target.url) });
  const hosts = { [target.host]: { requestsPerSecond: 1, burstSize: 1 } };
  const client = await frozen({ ...UNPACED, hosts });
  volley(client, source, 3);
  await source.received(3);

  await client.arriveAt(target, [0, 1000, 2000]);
});

scenario("a hop to another host obeys that host's robots.txt", async ({ serve, polite }) => {
  const target = await serve({ robots: "User-agent: *\nDisallow: /" });
  const source = await serve({ answer: redirect(target.url) });
  const client = await polite({ ...UNPACED, robots: { disallow: "enforce" } });

  const error = await refusal(client.request(source.url));

  expect(error).toMatchObject({ code: "YOINK_DISALLOWED", host: target.host, sent: true });
  expect(target.requests).toEqual([]);
});

scenario("a hop from an excluded host is governed again", async ({ serve, frozen }) => {
  const target = await serve();
  const source = await serve({ answer: redirect(target.url) });
  const client = await frozen({ exclude: [source.host] });
  volley(client, source, 2);
  await source.received(2);

  await client.arriveAt(target, [0, 500]);
});

scenario("a 429 on a hop pauses that host, and repeats that hop alone", async (stage) => {
  const target = await stage.serve({
    answer: [{ status: 429, headers: { "retry-after": "9" } }, 200],
  });
  const source = await stage.serve({ answer: [redirect(target.url), 200] });
  const client = await stage.frozen(QUICK_RETRIES);
  const statuses = volley(client, source, 1);
  await target.received(1);
  await queued(client, 1);

  await client.request(source.url);
  await client.arriveAt(target, [0, 9000]);

  expect(await statuses).toEqual([200]);
  expect(source.requests).toHaveLength(2);
});

const seen = ({ method, path, headers, body }: Arrival) => ({
  method,
  path,
  headers,
  body: String(body),
});

scenario("each hop carries just what the bare client's would", async ({ serve, polite, bare }) => {
  const other = await serve();
  const server = await serve({
    answer: ({ path }) => {
      const [, status, where] = path.split(/[/?]/);
      return where ? redirect(`${where === "away" ? other.url : ""}/end`, Number(status)) : 200;
    },
  });
  const clients = [await bare(), await polite(UNPACED)];
  const headers = {
    Authorization: "Bearer secret",
    Cookie: "id=secret",
    "X-Custom": "kept",
    "Content-Type": "text/plain",
  };

  for (const where of ["away", "home"]) {
    for (const status of [302, 303, 307]) {
      const url = `${server.url}/${status}/${where}?key=secret`;
      const landings = [];
      for (const client of clients) {
        await client.request(url, { method: "POST", headers, body: "text" });
        landings.push(seen((where === "away" ? other : server).requests.at(-1)));
      }
      expect(landings[1], `${status} ${where}`).toEqual(landings[0]);
    }
  }
  expect(other.requests).toHaveLength(6);
});

scenario("a redirect loop or a bad target ends as in the bare client", async (stage) => {
  const clients = [await stage.bare(), await stage.polite(UNPACED)];

  for (const location of ["/loop", "data:,text"]) {
    const endings = [];
    for (const client of clients) {
      const server = await stage.serve({ answer: redirect(location) });
      const ending = await client.request(server.url).then(({ status }) => status, shapeOf);
      endings.push({ ending, hops: server.requests.length });
    }
    expect(endings[1], location).toEqual(endings[0]);
  }
});

const AWKWARD_BODIES = {
  large: { ...redirect("/end"), body: Buffer.alloc(5_000_000) },
  unfinished: { write: (response) => response.writeHead(302, { location: "/end" }).write("…") },
};

for (const [kind, answer] of Object.entries(AWKWARD_BODIES)) {
  scenario(`a 302 whose body is ${kind} does not jam one slot`, async ({ serve, frozen }) => {
    const server = await serve({ answer: [answer, 200] });
    const client = await frozen({ ...UNPACED, maxConcurrency: 1 });

    expect(await client.request(server.url)).toMatchObject({ status: 200, body: "/end" });
  });
}

scenario("a call aborted between hops goes no further", async ({ serve, frozen }) => {
  const server = await serve({ answer: [redirect("/end"), 200] });
  const client = await frozen({});
  const controller = new AbortController();
  const error = failure(client.request(server.url, { signal: controller.signal }));
  await server.received(1);
  await queued(client, 1);

  controller.abort();
  await error;
  volley(client, server, 1);

  await client.arriveAt(server, [0, 500]);
  expect(server.paths).toEqual(["/", "/0"]);
});
