// Runs the npm package http-cache-tests against the fetch adapter, as it would against a browser.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { createFetch } from "@yoink/fetch";
import { getResults, runTests } from "http-cache-tests/client/runner.mjs";
import handleConfig from "http-cache-tests/server/handle-config.mjs";
import handleState from "http-cache-tests/server/handle-state.mjs";
import handleTest from "http-cache-tests/server/handle-test.mjs";
import suites from "http-cache-tests/tests/index.mjs";

const NEEDED_SHARE = 0.85;

const all = suites.flatMap(({ tests }) => tests);
const required = all.filter(
  ({ kind = "required", browser_skip }) => kind === "required" && !browser_skip,
);

/** The suite's own server listens on every interface, so its handlers get another. */
async function startOrigin() {
  const handlers = { config: handleConfig, state: handleState, test: handleTest };
  const server = createServer((request, response) => {
    const [, route, ...rest] = new URL(request.url, "http://origin").pathname.split("/");
    if (Object.hasOwn(handlers, route)) handlers[route](rest, request, response);
    else response.writeHead(404).end();
  });
  // Or the suite's pauses could end just as an idle connection is closed.
  server.keepAliveTimeout = 60_000;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

/** The suite's own report discounts a test whose prerequisites, often optional ones, failed. */
function passesWithPrerequisites(results, id: string): boolean {
  const { depends_on = [] } = all.find((each) => each.id === id);
  return results[id] === true && depends_on.every((it) => passesWithPrerequisites(results, it));
}

function scoreOf(name: string, results): string {
  const passed = required.filter(({ id }) => results[id] === true).length;
  const strictly = required.filter(({ id }) => passesWithPrerequisites(results, id)).length;
  const share = (count: number) => `${count} (${((100 * count) / required.length).toFixed(1)}%)`;
  return `${name}: ${share(passed)} of ${required.length} required tests; with their prerequisites, ${share(strictly)}`;
}

const origin = await startOrigin();
const fetch = createFetch({
  cache: { ttl: 0 },
  respectRobots: false,
  retry: false,
  requestsPerSecond: 10_000,
  burstSize: 10_000,
});
await runTests(suites, fetch, true, `http://127.0.0.1:${origin.address().port}`, 40);
origin.close().closeAllConnections();

const results = getResults();
const failed = required.filter(({ id }) => results[id] !== true);
for (const { id } of failed) console.log(`failed  ${id}: ${results[id][1]}`);
console.log(scoreOf("yoink", results));
const firefox = createRequire(import.meta.url)("http-cache-tests/results/firefox.json");
console.log(scoreOf("Firefox", firefox));
if (1 - failed.length / required.length < NEEDED_SHARE) {
  console.error(`At least ${100 * NEEDED_SHARE}% must pass.`);
  process.exitCode = 1;
}
