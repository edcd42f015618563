import { createFetch } from "@yoink/fetch";
import { Agent, fetch as undiciFetch } from "undici";
import { expect, test } from "vitest";
import { QUICK_RETRIES } from "../support/scenario.js";
import { startServer } from "../support/server.js";
import { certificates, lacksOpenssl } from "../support/tls.js";
import { THROTTLED } from "./support.js";

test.skipIf(lacksOpenssl())("the fetch adapter keeps to HTTP/2 throughout", async (context) => {
  const moved = { status: 307, headers: { location: "/next" } };
  const server = await startServer({ protocol: "http2", answer: [THROTTLED, moved, 200] });
  context.onTestFinished(server.close);
  const dispatcher = new Agent({ allowH2: true, connect: { ca: certificates().ca } });
  const fetch = createFetch(QUICK_RETRIES, undiciFetch);

  const response = await fetch(server.url, { dispatcher, method: "POST", body: "hi" });

  expect(await response.text()).toBe("/next");
  expect(server.requests.map(({ body }) => String(body))).toEqual(["hi", "hi", "hi"]);
  const arrivals = [...server.robotsRequests, ...server.requests];
  expect(arrivals.map(({ httpVersion }) => httpVersion)).toEqual(Array(4).fill("2.0"));
});
