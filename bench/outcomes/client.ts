// One client in a process of its own. It loads, says so, and then makes every call at once.
import { once } from "node:events";
import { STACKS, type StackName, type Told } from "./stacks.js";

export interface Job {
  stack: StackName;
  told: Told;
  requests: number;
}

export interface Report {
  /** Calls that ended in anything but a 200. */
  lost: number;
  /** From the first call to the end of the last. */
  seconds: number;
}

const job: Job = JSON.parse(process.argv[2] as string);
const get = await STACKS[job.stack](job.told);
// Node loads its fetch on first use, which is no part of any job.
await fetch("data:,");
process.send?.("loaded");
const [origin] = await once(process, "message");

const startedAt = performance.now();
const statuses = await Promise.all(
  Array.from({ length: job.requests }, (_, page) => get(`${origin}/${page}`).catch(() => 0)),
);
const report: Report = {
  lost: statuses.filter((status) => status !== 200).length,
  seconds: (performance.now() - startedAt) / 1_000,
};
process.send?.(report, () => process.exit());
