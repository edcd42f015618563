import ky, { HTTPError, TimeoutError } from "ky";
import { describe, expect, test } from "vitest";
import { expectPaced, failure, queued, times } from "../support/checks.js";
import { json, setUp, TEN_A_SECOND, THROTTLED } from "./support.js";

describe.concurrent("ky", () => {
  test("calls are paced", async (context) => {
    const { server, fetch } = await setUp(context, json("ok"), TEN_A_SECOND);
    const startedAt = performance.now();

    const results = await Promise.all(times(4, () => ky(server.url, { fetch }).json()));

    expect(results).toEqual(["ok", "ok", "ok", "ok"]);
    expectPaced(server.requests, startedAt, 100);
  });

  test.for([
    ["JSON", () => ({ json: { name: "é" } }), '{"name":"é"}'],
    ["a form", () => ({ body: new URLSearchParams({ a: "b c" }) }), "a=b+c"],
  ])("a POST of %s is sent again, whole, after a 429", async ([, options, sent], context) => {
    const { server, fetch } = await setUp(context, [THROTTLED, json("ok")]);

    expect(await ky.post(server.url, { fetch, ...options() }).json()).toBe("ok");

    expect(server.requests.map(({ body }) => String(body))).toEqual([sent, sent]);
    expect(server.requests[1].rawHeaders).toEqual(server.requests[0].rawHeaders);
  });

  test("the last 429 becomes ky's own error, with its body", async (context) => {
    const { server, fetch } = await setUp(context, { ...THROTTLED, body: "slow down" });

    const error = await failure(ky(server.url, { fetch, retry: 0 }));

    expect(error).toBeInstanceOf(HTTPError);
    expect(await error.response.text()).toBe("slow down");
    expect(server.requests).toHaveLength(3);
  });

  test("its own retries multiply yoink's, and each takes a token", async (context) => {
    const { server, fetch } = await setUp(context, 500);

    await failure(ky(server.url, { fetch, retry: { limit: 1, delay: () => 0 } }));

    expect(server.requests).toHaveLength(6);
    expect(fetch.yoink.stats().total).toBe(6);
  });

  test("its own timeout counts the queue, and takes the request out of it", async (context) => {
    const { server, fetch } = await setUp(context, 200);
    await fetch.yoink.pause(server.host, "10m");

    expect(await failure(ky(server.url, { fetch, timeout: 100 }))).toBeInstanceOf(TimeoutError);

    await queued(fetch, 0);
    expect(server.requests).toEqual([]);
  });
});
