import got from "got";
import nock from "nock";
import { afterEach, beforeAll, expect, test } from "vitest";
import { yoinkHooks } from "./index.js";

// In a file of its own, because nock takes over the process's HTTP.
beforeAll(() => nock.disableNetConnect());
afterEach(() => nock.cleanAll());

const QUICK = { requestsPerSecond: 1000, retry: { baseDelay: 10, jitter: 0 } };

test("a user's mocks are met in order, and the unmocked robots.txt is harmless", async () => {
  const scope = nock("https://api.test")
    .post("/items", { name: "a" })
    .reply(429)
    .post("/items", { name: "a" })
    .reply(201, { id: 1 })
    .get("/items/1")
    .reply(200, { name: "a" });
  const client = got.extend({ prefixUrl: "https://api.test" }, yoinkHooks(QUICK));

  expect(await client.post("items", { json: { name: "a" } }).json()).toEqual({ id: 1 });
  expect(await client("items/1").json()).toEqual({ name: "a" });
  expect(scope.pendingMocks()).toEqual([]);
});

test("a mocked robots.txt is obeyed", async () => {
  nock("https://site.test").get("/robots.txt").reply(200, "User-agent: *\nDisallow: /private");
  const client = got.extend(yoinkHooks({ ...QUICK, robots: { disallow: "enforce" } }));

  await expect(client("https://site.test/private")).rejects.toMatchObject({
    name: "RequestError",
    code: "YOINK_DISALLOWED",
  });
});

test("a request with no mock fails with nock's own message", async () => {
  nock("https://site.test").get("/other").reply(200);

  await expect(got.extend(yoinkHooks(QUICK))("https://site.test/a")).rejects.toThrow(/No match/);
});
