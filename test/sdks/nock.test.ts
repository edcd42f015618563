import { createFetch } from "@yoink/fetch";
import nock from "nock";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { QUICK_RETRIES } from "../support/scenario.js";

beforeAll(() => nock.disableNetConnect());
afterAll(() => nock.restore());

describe("a user's nock mocks, under the fetch adapter", () => {
  const origin = "https://api.test";

  test("an unmocked robots.txt is harmless, and bodies still match", async () => {
    const scope = nock(origin).post("/a", { b: 2 }).reply(201, { id: 1 });
    const init = { method: "POST", body: '{"b":2}' };

    const response = await createFetch(QUICK_RETRIES)(`${origin}/a`, init);

    expect([response.status, await response.json()]).toEqual([201, { id: 1 }]);
    expect(scope.isDone()).toBe(true);
  });

  test("mocked robots.txt, throttles and redirects are obeyed", async () => {
    const scope = nock(origin);
    scope.get("/robots.txt").reply(200, "User-agent: *\nDisallow: /private");
    scope.get("/a").reply(429);
    scope.get("/a").reply(302, "", { location: "/b" });
    scope.get("/b").reply(200, "here");
    const fetch = createFetch({ ...QUICK_RETRIES, robots: { disallow: "enforce" } });

    const response = await fetch(`${origin}/a`);

    expect([response.url, await response.text()]).toEqual([`${origin}/b`, "here"]);
    await expect(fetch(`${origin}/private`)).rejects.toMatchObject({ code: "YOINK_DISALLOWED" });
    expect(scope.isDone()).toBe(true);
    expect(fetch.yoink.stats().total).toBe(3);
  });

  test("a request with no mock fails once, with nock's own message", async () => {
    const fetch = createFetch(QUICK_RETRIES);

    await expect(fetch(`${origin}/other`)).rejects.toThrow(/^Nock: /);
    expect(fetch.yoink.stats().total).toBe(1);
  });
});
