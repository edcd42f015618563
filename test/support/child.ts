import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { YoinkOptions } from "@yoink/http";
import type { Driver } from "./clients.js";

export interface Job {
  options: YoinkOptions;
  /** Requested one after another. */
  urls: string[];
  /** Requested last, and aborted once it is queued. */
  abandon?: string;
}

export interface Report {
  statuses: number[];
  /** What kept the process alive when the job ended. */
  resources: string[];
  stderr: string;
}

const PROGRAM = fileURLToPath(new URL("child-main.ts", import.meta.url));

/** Runs a job in a process of its own. Rejects unless that process ends by itself, cleanly. */
export async function runInChild(driver: Driver, job: Job, env = {}): Promise<Report> {
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    ["--import", "tsx", PROGRAM, driver.name, JSON.stringify(job)],
    { env: { ...process.env, ...env }, timeout: 80_000 },
  );
  return { ...JSON.parse(stdout), stderr };
}
