import { createRequire } from "node:module";
import axios, { Axios } from "axios";
import axiosRetry from "axios-retry";
import { describe, expect, test } from "vitest";
import { polite, QUICK, serve } from "../test/helpers.js";
import { createYoink, findYoinkError, yoinkLimiter } from "./index.js";

describe("plugging in", () => {
  test.each([
    ["the default instance", () => axios],
    ["create()", () => axios.create()],
    ["a nested create()", () => axios.create().create()],
    ["new Axios()", () => new Axios({})],
  ])("interceptors.use works on %s, and can be ejected", async (_name, make) => {
    const server = await serve();
    const instance = make();
    const limiter = yoinkLimiter(QUICK);
    const id = instance.interceptors.use(limiter);
    await instance.get(server.url);
    instance.interceptors.request.eject(id);
    await instance.get(server.url);

    expect(server.requests).toHaveLength(2);
    expect(limiter.yoink.stats().total).toBe(1);
    expect(Object.keys(instance.interceptors)).toEqual(["request", "response"]);
  });

  test("interceptors.request.use works, on the CommonJS copy of axios too", async () => {
    const server = await serve({ answer: [429, 200] });
    const instance = createRequire(import.meta.url)("axios").create();
    instance.interceptors.request.use(yoinkLimiter(QUICK));
    expect((await instance.get(server.url)).status).toBe(200);
  });

  test("interceptors.use says what it takes", () => {
    expect(() => axios.interceptors.use((config) => config)).toThrow(/yoinkLimiter\(\)/);
    expect(() => axios.interceptors.use(yoinkLimiter)).toThrow(/yoinkLimiter\(\)/);
  });

  test("installed twice, the later one governs alone", async () => {
    const server = await serve();
    const { instance, yoink: earlier } = polite();
    const later = createYoink(QUICK);
    instance.interceptors.use(yoinkLimiter(later));
    await instance.get(server.url);
    expect([earlier.stats().total, later.stats().total]).toEqual([0, 1]);
  });

  test("a refusal is an AxiosError with the call's config and yoink's error inside", async () => {
    const { instance, yoink } = polite();
    const server = await serve();
    await yoink.close();
    const error = await instance.get(server.url).catch((error) => error);
    expect(error).toBeInstanceOf(axios.AxiosError);
    expect(error).toMatchObject({ code: "YOINK_CLOSED", config: { url: server.url } });
    expect(findYoinkError(error).code).toBe("YOINK_CLOSED");
  });
});

describe("an interceptor that runs after the limiter cannot remove it", () => {
  test.each([
    ["assigning an adapter", (config) => Object.assign(config, { adapter: "fetch" })],
    ["copying the config", (config) => ({ ...config, adapter: "http" })],
    ["replacing the transforms", (config) => ({ ...config, transformRequest: [] })],
    [
      "wrapping the adapter",
      ({ adapter, ...config }) => ({ ...config, adapter: (sent) => adapter({ ...sent }) }),
    ],
  ])("%s", async (_name, interceptor) => {
    const server = await serve({
      answer: [429, { status: 302, headers: { location: "/b" } }, 200],
    });
    const instance = axios.create();
    const limiter = yoinkLimiter({ ...QUICK, maxConcurrency: 1 });
    instance.interceptors.request.use(interceptor);
    instance.interceptors.use(limiter);

    expect((await instance.get(server.url)).data).toBe("/b");
    expect(limiter.yoink.stats().total).toBe(3);
  });
});

describe.each(["http", "fetch"])("beside axios-retry, on the %s adapter", (adapter) => {
  test.each([
    ["before", false, 4],
    ["after", false, 4],
    ["after", { attempts: 2, baseDelay: 1, jitter: 0 }, 8],
  ])("installed %s, retry %j: each request takes one token", async (order, retry, requests) => {
    const server = await serve({ answer: 503 });
    const instance = axios.create({ adapter });
    const limiter = yoinkLimiter({ ...QUICK, retry });
    if (order === "before") axiosRetry(instance, { retries: 3 });
    instance.interceptors.use(limiter);
    if (order === "after") axiosRetry(instance, { retries: 3 });

    await expect(instance.put(server.url, { a: 1 })).rejects.toMatchObject({
      response: { status: 503 },
    });
    expect(server.requests.map(({ body }) => String(body))).toEqual(
      Array(requests).fill('{"a":1}'),
    );
    expect(limiter.yoink.stats().total).toBe(requests);
  });
});

test("a config resent through another instance is still governed", async () => {
  const server = await serve({ answer: [401, 200] });
  const { instance, yoink } = polite();
  await instance.get(server.url).catch((error) => axios.create().request(error.config));
  expect(yoink.stats().total).toBe(2);
});

describe("a custom adapter", () => {
  function mock(...answers) {
    const urls = [];
    const adapter = async (config) => {
      urls.push(config.url);
      const response = {
        headers: {},
        config,
        ...(answers.length > 1 ? answers.shift() : answers[0]),
      };
      if (response.status < 300) return response;
      throw new axios.AxiosError("failed", undefined, config, undefined, response);
    };
    return { adapter, urls };
  }

  test("is asked for robots.txt, and retried after a throttle", async () => {
    const { adapter, urls } = mock(
      { status: 200, data: "User-agent: *\nDisallow: /private" },
      { status: 429, headers: { "Retry-After": "0" } },
      { status: 200, data: { id: 1 } },
    );
    const { instance } = polite(
      { respectRobots: true, robots: { disallow: "enforce" } },
      { adapter },
    );

    expect((await instance.get("http://shop.test/a")).data).toEqual({ id: 1 });
    await expect(instance.get("http://shop.test/private")).rejects.toMatchObject({
      code: "YOINK_DISALLOWED",
    });
    expect(urls).toEqual(["/robots.txt", "/a", "/a"].map((path) => `http://shop.test${path}`));
  });

  test("keeps its redirects, as it does bare", async () => {
    const { adapter, urls } = mock({ status: 302, headers: { location: "/b" } });
    const { instance } = polite({}, { adapter });
    await expect(instance.get("http://shop.test/a")).rejects.toThrow("failed");
    expect(urls).toHaveLength(1);
  });

  test("is cached", async () => {
    const { adapter, urls } = mock({ status: 200, data: { id: 1 } });
    const { instance } = polite({ cache: true }, { adapter });
    await instance.get("http://shop.test/a");
    expect((await instance.get("http://shop.test/a")).data).toEqual({ id: 1 });
    expect(urls).toHaveLength(1);
  });

  test("gets a URL that names no host as it is", async () => {
    const { instance } = polite({}, mock({ status: 200, data: "users" }));
    expect((await instance.get("/users")).data).toBe("users");
  });
});
