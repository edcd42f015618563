import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { findYoinkError } from "@yoink/fetch";
import { describe, expect, test } from "vitest";
import { expectPaced, failure } from "../support/checks.js";
import { json, setUp, TEN_A_SECOND, THROTTLED } from "./support.js";

async function github(...given: Parameters<typeof setUp>) {
  const { server, fetch } = await setUp(...given);
  const options = { baseUrl: server.url, auth: "token-1", request: { fetch } };
  return { server, octokit: new (Octokit.plugin(paginateRest))(options) };
}

const exhaustedUntil = (resetSeconds: number) =>
  json({ message: "API rate limit exceeded" }, 403, {
    "x-ratelimit-limit": "5000",
    "x-ratelimit-remaining": "0",
    "x-ratelimit-reset": String(resetSeconds),
  });

const inSeconds = (seconds: number) => Math.ceil(Date.now() / 1_000) + seconds;

describe.concurrent("Octokit", () => {
  test("every page is paced, and a throttled one is asked for again", async (context) => {
    const page = ({ path, headers }, index) => {
      if (index === 1) return THROTTLED;
      const number = Number(/page=(\d)/.exec(path)?.[1] ?? 1);
      const link = `<http://${headers.host}/issues?page=${number + 1}>; rel="next"`;
      return json([number], 200, number < 3 ? { link } : {});
    };
    const { server, octokit } = await github(context, page, TEN_A_SECOND);
    const startedAt = performance.now();

    expect(await octokit.paginate("GET /issues")).toEqual([1, 2, 3]);

    expect(server.paths).toEqual(["/issues", ...[2, 2, 3].map((page) => `/issues?page=${page}`)]);
    expectPaced(server.requests, startedAt, 100);
    expect(server.robotsRequests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  test("a POST that meets an exhausted quota is sent again at its reset", async (context) => {
    let reset = 0;
    const { server, octokit } = await github(context, (_, index) => {
      reset ||= inSeconds(1);
      return index === 0 ? exhaustedUntil(reset) : json({ arrivedAt: Date.now() }, 201);
    });

    const { data } = await octokit.request("POST /issues", { title: "é" });

    expect(data.arrivedAt).toBeGreaterThanOrEqual(reset * 1_000);
    expect(server.requests.map(({ body }) => String(body))).toEqual(Array(2).fill('{"title":"é"}'));
  });

  test("a secondary limit's Retry-After is waited out", async (context) => {
    const limited = json({ message: "secondary rate limit" }, 403, { "retry-after": "1" });
    const { server, octokit } = await github(context, [limited, json({ data: { id: 1 } })]);

    expect(await octokit.graphql("{ id }")).toEqual({ id: 1 });

    expect(server.requests[1].at - server.requests[0].answeredAt).toBeGreaterThanOrEqual(1_000);
  });

  test("past maxHold, one call gets the 403 and the next is not sent", async (context) => {
    const { server, octokit } = await github(context, exhaustedUntil(inSeconds(3_000)), {
      maxHold: "1m",
    });

    const first = await failure(octokit.request("GET /user"));
    const second = await failure(octokit.request("GET /user"));

    expect(first).toMatchObject({ status: 403, message: "API rate limit exceeded" });
    expect(findYoinkError(second)?.code).toBe("YOINK_DEFERRED");
    expect(server.requests).toHaveLength(1);
  });

  test("a 403 that is no throttle is not retried", async (context) => {
    const forbidden = json({ message: "Forbidden" }, 403, { "x-ratelimit-remaining": "4999" });
    const { server, octokit } = await github(context, forbidden);

    expect(await failure(octokit.request("GET /user"))).toMatchObject({ status: 403 });
    expect(server.requests).toHaveLength(1);
  });
});
