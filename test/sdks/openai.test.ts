import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { findYoinkError } from "@yoink/fetch";
import OpenAI, { APIConnectionTimeoutError, RateLimitError } from "openai";
import { describe, expect, test } from "vitest";
import { expectPaced, failure, queued, reaches, times } from "../support/checks.js";
import { json, setUp, TEN_A_SECOND, THROTTLED } from "./support.js";

const CHAT = { model: "m", messages: [{ role: "user" as const, content: "héllo" }] };
const ANSWER = json({ id: "c1", usage: { total_tokens: 5 } });

async function api(...given: Parameters<typeof setUp>) {
  const { server, fetch } = await setUp(...given);
  const openai = new OpenAI({ baseURL: server.url, apiKey: "key-1", fetch, maxRetries: 0 });
  return { server, fetch, openai, chat: openai.chat.completions };
}

/** An event stream that the test writes, one event at a time. */
function events() {
  const stream = {
    response: undefined as unknown as ServerResponse,
    write(response: ServerResponse) {
      stream.response = response.writeHead(200, { "content-type": "text/event-stream" });
      response.flushHeaders();
    },
  };
  return stream;
}

const tokenLimit = {
  limit: 1_000,
  per: "10m",
  cost: () => 600,
  settle: async (response) => (await response.json()).usage.total_tokens,
};

const WATCHERS = {
  cache: { cache: true },
  classify: { classify: async (response) => (await response.json()).error && "server" },
  timeout: { timeout: "10m" },
  maxConcurrency: { maxConcurrency: 1 },
  settle: { limits: [tokenLimit] },
};

describe.concurrent("the OpenAI SDK", () => {
  test("calls are paced, and a throttled one is sent again whole", async (context) => {
    const throttled = { status: 429, headers: { "retry-after-ms": "250" } };
    const { server, chat } = await api(context, [throttled, ANSWER], TEN_A_SECOND);
    const startedAt = performance.now();

    const answers = await Promise.all(times(3, () => chat.create(CHAT)));

    expect(answers.map(({ id }) => id)).toEqual(["c1", "c1", "c1"]);
    expect(server.requests.map(({ body }) => JSON.parse(body))).toEqual(times(4, () => CHAT));
    expectPaced(server.requests, startedAt, 100);
    expect(server.requests[3].at - server.requests[0].answeredAt).toBeGreaterThanOrEqual(250);
  });

  test("a file is uploaded again after a 429", async (context) => {
    const { server, openai } = await api(context, [THROTTLED, json({ id: "f1" })]);

    await openai.files.create({ file: new File(["the lines"], "a.jsonl"), purpose: "batch" });

    expect(server.requests.map(({ body }) => body.includes("the lines"))).toEqual([true, true]);
  });

  test.for([
    ["no option", {}],
    ...Object.entries(WATCHERS),
    ["all of them", Object.assign({}, ...Object.values(WATCHERS))],
  ])("each event arrives before the next is written, with %s", async ([, options], context) => {
    // The one is a POST, and the other a GET, which the cache looks at.
    for (const open of [
      (openai) => openai.chat.completions.create({ ...CHAT, stream: true }),
      (openai) => openai.responses.retrieve("r1", { stream: true }),
    ]) {
      const source = events();
      // Time stands still, so nothing that yoink holds back can be let go by a timer.
      const clock = { now: () => 0, wallNow: Date.now, setTimer: () => () => {} };
      const { fetch, openai } = await api(context, source, { ...options, clock });
      const stream = (await open(openai))[Symbol.asyncIterator]();

      for (const id of ["a", "b", "c"]) {
        source.response.write(`data: {"id":"${id}"}\n\n`);
        expect((await stream.next()).value).toEqual({ id });
      }
      source.response.end("data: [DONE]\n\n");

      expect((await stream.next()).done).toBe(true);
      await reaches(() => fetch.yoink.stats().inFlight, 0);
    }
  });

  test("leaving a stream early closes its connection and frees its slot", async (context) => {
    const source = events();
    const options = Object.assign({}, ...Object.values(WATCHERS), { limits: [] });
    const { chat } = await api(context, [source, ANSWER], options);
    const stream = await chat.create({ ...CHAT, stream: true });
    const closed = once(source.response, "close");
    source.response.write("data: {}\n\n");

    for await (const _event of stream) break;

    await closed;
    expect((await chat.create(CHAT)).id).toBe("c1");
  });

  test("`settle` gives back the tokens that an answer did not use", async (context) => {
    const { chat } = await api(context, ANSWER, { limits: [tokenLimit] });

    const answers = await Promise.all(times(3, () => chat.create(CHAT)));

    expect(answers.map(({ usage }) => usage.total_tokens)).toEqual([5, 5, 5]);
  });

  test("its own retries multiply yoink's, and end in its own error", async (context) => {
    const { server, fetch, chat } = await api(context, THROTTLED);

    expect(await failure(chat.create(CHAT, { maxRetries: 1 }))).toBeInstanceOf(RateLimitError);

    expect(server.requests).toHaveLength(6);
    expect(fetch.yoink.stats().total).toBe(6);
  });

  test("its own timeout counts the queue, and takes the request out of it", async (context) => {
    const { server, fetch, chat } = await api(context, ANSWER);
    await fetch.yoink.pause(server.host, "10m");

    const error = await failure(chat.create(CHAT, { timeout: 100 }));

    expect(error).toBeInstanceOf(APIConnectionTimeoutError);
    await queued(fetch, 0);
    expect(server.requests).toEqual([]);
  });

  test.for([
    ["YOINK_DEFERRED", { maxHold: "1m" }],
    ["YOINK_WAIT_TIMEOUT", { maxWait: 1_000 }],
  ])("%s is found inside its connection error", async ([code, options], context) => {
    const throttled = { status: 429, headers: { "retry-after": "600" } };
    const { chat } = await api(context, throttled, { ...options, retry: false });
    await failure(chat.create(CHAT));

    expect(findYoinkError(await failure(chat.create(CHAT)))?.code).toBe(code);
  });
});
