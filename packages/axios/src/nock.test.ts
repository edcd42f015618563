import nock from "nock";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { polite } from "../test/helpers.js";

beforeAll(() => nock.disableNetConnect());
afterAll(() => nock.restore());

describe.each(["http", "fetch"])("a user's nock mocks, on the %s adapter", (adapter) => {
  const origin = `https://${adapter}.test`;

  test("an unmocked robots.txt is harmless", async () => {
    const scope = nock(origin).get("/a").reply(200, { a: 1 }).post("/b", { b: 2 }).reply(201);
    const { instance } = polite({ respectRobots: true }, { adapter, baseURL: origin });

    expect((await instance.get("/a")).data).toEqual({ a: 1 });
    expect((await instance.post("/b", { b: 2 })).status).toBe(201);
    expect(scope.isDone()).toBe(true);
  });

  test("mocked robots.txt, throttles and redirects are obeyed", async () => {
    const scope = nock(origin)
      .get("/robots.txt")
      .reply(200, "User-agent: *\nDisallow: /private")
      .get("/a")
      .reply(429)
      .get("/a")
      .reply(302, "", { location: "/b" })
      .get("/b")
      .reply(200, "here");
    const robots = { disallow: "enforce" };
    const { instance, yoink } = polite(
      { respectRobots: true, robots },
      { adapter, baseURL: origin },
    );

    expect((await instance.get("/a")).data).toBe("here");
    await expect(instance.get("/private")).rejects.toMatchObject({ code: "YOINK_DISALLOWED" });
    expect(scope.isDone()).toBe(true);
    expect(yoink.stats().total).toBe(3);
  });

  test("a mocked error reaches the caller", async () => {
    nock(origin).post("/a").replyWithError("broken");
    const { instance } = polite({}, { adapter, baseURL: origin });
    await expect(instance.post("/a")).rejects.toMatchObject({ isAxiosError: true });
  });
});
