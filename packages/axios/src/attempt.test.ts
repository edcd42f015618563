import { getEventListeners } from "node:events";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { brotliCompressSync, gzipSync } from "node:zlib";
import axios from "axios";
import { describe, expect, test, vi } from "vitest";
import { SILENCE } from "../../../test/support/server.js";
import { endless, polite, redirectTo, serve } from "../test/helpers.js";

describe.each(["http", "fetch"])("on the %s adapter", (adapter) => {
  test.each(["text", "stream"])(
    "a 429 and a 302 with endless bodies hold up no %s call, and leave no listener",
    async (responseType) => {
      const server = await serve({ answer: [endless(429), endless(302, { location: "/b" }), 200] });
      const { instance } = polite({ maxConcurrency: 1, timeout: "20s" }, { adapter });
      const { signal } = new AbortController();

      const { data } = await instance.get(server.url, {
        responseType,
        signal,
        maxContentLength: 99,
      });
      expect(responseType === "stream" ? await text(data) : data).toBe("/b");
      await vi.waitFor(() => expect(getEventListeners(signal, "abort")).toEqual([]));
    },
  );

  test("a 429 that is kept for longer than `timeout` still comes back whole", async () => {
    const throttle = (wait) => ({ status: 429, headers: { "retry-after": wait }, body: "later" });
    // The slow call's throttle is beyond maxHold, so the other's retry is given up.
    const server = await serve({
      answer: [{ ...throttle("30000"), delayMs: 1500 }, throttle("20")],
    });
    const { instance } = polite({}, { adapter });
    const slow = instance.get(server.url).catch((error) => error);
    await server.received(1);
    const { signal } = new AbortController();
    const onDownloadProgress = vi.fn();
    const config = { timeout: 1000, signal, onDownloadProgress };
    const call = instance.get(server.url, config).catch((error) => error);
    await slow;

    expect((await call).response).toMatchObject({ status: 429, data: "later" });
    expect(onDownloadProgress).toHaveBeenCalled();
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  test("a cancelToken ends a wait, and nothing is sent", async () => {
    const server = await serve();
    const { instance, yoink } = polite({ requestDelay: "20s" }, { adapter });
    const { token: cancelToken, cancel } = axios.CancelToken.source();
    const { signal } = new AbortController();
    const calls = [{ cancelToken }, { cancelToken }, { cancelToken, signal }].map((config) =>
      instance.get(server.url, config).catch((error) => error),
    );
    await vi.waitFor(() => expect(yoink.stats().queued).toBe(3));
    cancel("enough");

    expect(await Promise.all(calls)).toEqual(Array(3).fill(cancelToken.reason));
    expect(server.requests).toEqual([]);
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  test.each([
    ["the headers", SILENCE, "text"],
    ["a buffered body", endless(200), "text"],
    ["a stream", endless(200), "stream"],
  ])(
    "yoink's timeout ends %s with an error that is no cancel",
    async (_name, answer, responseType) => {
      const server = await serve({ answer });
      const { instance } = polite({ timeout: 700, retry: false }, { adapter, responseType });
      const error = await instance
        .get(server.url)
        .then(({ data }) => text(data))
        .catch((it) => it);

      expect(error).toMatchObject({ isAxiosError: true, cause: { name: "TimeoutError" } });
      expect(axios.isCancel(error)).toBe(false);
    },
  );

  test.each(["json", "text", "arraybuffer", "stream"])(
    "a cached redirect and response look like the first ones, as %s",
    async (responseType) => {
      const headers = { "content-encoding": "gzip", "content-type": "application/json" };
      const moved = { status: 301, headers: { location: "/b", "cache-control": "max-age=60" } };
      const server = await serve({
        answer: ({ path }) => (path === "/a" ? moved : { headers, body: gzipSync('{"a":1}') }),
      });
      const { instance } = polite({ cache: true }, { adapter, responseType });
      const get = async () => {
        const { status, data, request } = await instance.get(`${server.url}/a`);
        return [
          status,
          responseType === "stream" ? await text(data) : data,
          request.res?.responseUrl,
        ];
      };

      const first = await get();
      expect(await get()).toEqual(first);
      expect(server.paths.filter((path) => path === "/b")).toHaveLength(1);
    },
  );

  test("the cache keeps apart the users of `auth`", async () => {
    const server = await serve({ answer: ({ headers }) => ({ body: headers.authorization }) });
    const { instance } = polite({ cache: { force: true } }, { adapter });
    const as = async (username) => (await instance.get(server.url, { auth: { username } })).data;
    expect([await as("a"), await as("b")]).toEqual([`Basic ${btoa("a:")}`, `Basic ${btoa("b:")}`]);
  });

  test.each(["text", "stream"])("classify reads ahead of a %s caller", async (responseType) => {
    const body = Array.from({ length: 60_000 }, (_, index) => index).join();
    const brotli = { headers: { "content-encoding": "br" }, body: brotliCompressSync("short") };
    const server = await serve({ answer: [{ body }, brotli] });
    const seen = [];
    const classify = async (response) => void seen.push(await response.text());
    const { instance } = polite({ classify }, { adapter, responseType });

    for (const expected of [body, "short"]) {
      const { data } = await instance.get(server.url);
      expect(responseType === "stream" ? await text(data) : data).toBe(expected);
      expect(seen.pop()).toBe(expected);
    }
  });

  test("a pool's credential wins over `auth`, and shows nowhere else", async () => {
    const other = await serve({ answer: 404 });
    const server = await serve({ answer: [404, redirectTo(other.url)] });
    const credentials = { header: "Authorization", values: ["Bearer s3cret"] };
    const { instance } = polite({ hosts: { [server.host]: { credentials } } }, { adapter });
    const get = () => instance.get(server.url, { auth: { username: "u" } }).catch((it) => it);

    for (const error of [await get(), await get()]) {
      expect(error.response.status).toBe(404);
      expect(inspect(error, { depth: null }) + JSON.stringify(error)).not.toContain("s3cret");
    }
    expect(server.requests[0].headers.authorization).toBe("Bearer s3cret");
    expect(other.requests[0].headers.authorization).toBeUndefined();
  });
});
