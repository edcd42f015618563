import { runInNewContext } from "node:vm";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../scripts/workspaces.mjs";
import { startServer } from "../support/server.js";

async function bundle(contents: string, conditions: string[] = []) {
  // With the browser as its platform, esbuild fails on an import of any of Node's own modules.
  const target = { platform: "browser", conditions, globalName: "bundled" } as const;
  const stdin = { contents, resolveDir: ROOT };
  const { outputFiles, warnings } = await build({ stdin, ...target, bundle: true, write: false });
  expect(warnings).toEqual([]);
  return outputFiles[0].text;
}

test.each(["core", "core/testing", "http", "fetch"])(
  "@yoink/%s bundles without Node",
  async (name) => {
    const code = await bundle(`export * from "@yoink/${name}";`, ["workerd", "worker"]);
    expect(code).not.toMatch(/["'`]node:[a-z]/);
  },
);

test("the fetch bundle paces with only the web platform's globals", async () => {
  const server = await startServer({ robots: "User-agent: *\nCrawl-delay: 0.2" });
  onTestFinished(() => server.close());
  const web = {
    ...{ fetch, Request, Response, Headers, FormData, URL, URLSearchParams },
    ...{ AbortController, AbortSignal, TextDecoder, TextEncoder, crypto, performance, console },
    ...{ setTimeout, clearTimeout, queueMicrotask },
  };
  const code = await bundle('export * from "@yoink/fetch";');

  const statuses = await runInNewContext(
    `${code}
    const politeFetch = bundled.createFetch({ requestsPerSecond: 100 });
    Promise.all([1, 2].map(async () => (await politeFetch("${server.url}")).status));`,
    web,
  );

  expect([...statuses]).toEqual([200, 200]);
  expect(server.requests[1].at - server.robotsRequests[0].at).toBeGreaterThanOrEqual(195);
});
