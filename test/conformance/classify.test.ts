import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { volley } from "../support/checks.js";
import { QUICK_RETRIES, scenario, streaming, UNPACED } from "../support/scenario.js";

const LIMITED = JSON.stringify({ success: false, errorType: "rate_limit_error" });
const FINE = JSON.stringify({ success: true });

const classify = async (response) =>
  (await response.json()).errorType === "rate_limit_error" ? "rate_limit" : undefined;

scenario("a rate limit inside a 200 pauses the host and is retried", async ({ serve, frozen }) => {
  const server = await serve({ answer: [{ body: LIMITED }, { body: FINE }] });
  const client = await frozen({ adaptive: false, retry: { jitter: 0 }, classify });
  const first = client.request(server.url, { method: "POST", body: "order" });
  await server.received(1);
  volley(client, server, 1);

  await client.arriveAt(server, [0, 1000, 1500]);

  expect(await first).toMatchObject({ status: 200, body: FINE });
  expect(server.requests.map(({ body }) => String(body))).toEqual(["order", "order", ""]);
});

scenario("classify reads a compressed body, and so does the caller", async (stage) => {
  const zipped = { headers: { "content-encoding": "gzip" }, body: gzipSync(LIMITED) };
  const server = await stage.serve({ answer: zipped });
  const client = await stage.polite({ ...QUICK_RETRIES, classify });

  const { body } = await client.request(server.url);

  expect(server.requests).toHaveLength(3);
  expect(body).toBe((await (await stage.bare()).request(server.url)).body);
});

scenario("classify can name the wait", async ({ serve, frozen }) => {
  const server = await serve({ answer: [403, 200] });
  const client = await frozen({
    ...UNPACED,
    adaptive: false,
    classify: async ({ status }) =>
      status === 403 ? { type: "rate_limit", retryable: true, retryAfter: 45_000 } : undefined,
  });
  volley(client, server, 1);

  await client.arriveAt(server, [0, 45_000]);
});

scenario("a 429 that classify calls not retryable gets one attempt", async ({ serve, polite }) => {
  const server = await serve({ answer: [{ status: 429, body: "billing" }, 200] });
  const client = await polite({
    ...QUICK_RETRIES,
    classify: async (response) =>
      (await response.text()) === "billing" ? { type: "rate_limit", retryable: false } : undefined,
  });

  expect(await client.request(server.url)).toMatchObject({ status: 429, body: "billing" });
  expect(server.requests).toHaveLength(1);
});

scenario("the caller gets the whole of a body too large to classify", async ({ serve, polite }) => {
  const body = "0123456789".repeat(500_000);
  const server = await serve({ answer: { body } });
  const client = await polite({ classify: async (response) => void (await response.text()) });

  expect((await client.request(server.url)).body === body).toBe(true);
});

scenario(
  "a stream that classify does not read is not delayed",
  async ({ serve, frozen }) => {
    const server = await serve({ answer: { write: (response) => response.write("endless") } });
    const client = await frozen({ classify: async () => undefined });

    expect((await client.open(server.url)).status).toBe(200);
  },
  streaming,
);
