import { createFetch, type YoinkOptions } from "@yoink/fetch";
import type { TestContext } from "vitest";
import { QUICK_RETRIES } from "../support/scenario.js";
import { type Script, startServer } from "../support/server.js";

export const THROTTLED = { status: 429, headers: { "retry-after": "0" } };

export const json = (value: unknown, status = 200, headers = {}) => ({
  status,
  headers: { "content-type": "application/json", ...headers },
  body: JSON.stringify(value),
});

/** A local server and a polite fetch, which both end with the test. */
export async function setUp(context: TestContext, answer: Script, options: YoinkOptions = {}) {
  const server = await startServer({ answer });
  const fetch = createFetch({ ...QUICK_RETRIES, ...options });
  context.onTestFinished(async () => {
    await fetch.yoink.close();
    await server.close();
  });
  return { server, fetch };
}

export const TEN_A_SECOND = { requestsPerSecond: 10, burstSize: 1 };
