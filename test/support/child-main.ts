// The program that `runInChild` starts.
import { setTimeout as sleep } from "node:timers/promises";
import type { Job } from "./child.js";
import { drivers } from "./clients.js";

const [name, json] = process.argv.slice(2);
const job: Job = JSON.parse(json);
// Adapters load this on first use, which on a busy machine can use up the 10 s for robots.txt.
if (job.options.proxies) await import("undici");
const client = await drivers.find((driver) => driver.name === name).polite(job.options);

const statuses: number[] = [];
for (const url of job.urls) statuses.push((await client.request(url)).status);

if (job.abandon) {
  const controller = new AbortController();
  const call = client.request(job.abandon, { signal: controller.signal });
  while (client.yoink.stats().queued === 0) await sleep(5);
  controller.abort();
  await call.catch(() => {});
}

// From an immediate, so that the timer above is no longer counted.
setImmediate(() => {
  console.log(JSON.stringify({ statuses, resources: process.getActiveResourcesInfo() }));
});
