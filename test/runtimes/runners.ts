import { spawn, spawnSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { run } from "../installed/project.js";
import { runtimePath } from "../matrix/tools.js";
import { startServer } from "../support/server.js";

/** A job of fixtures/jobs.mjs. */
export interface Job {
  job?: "atOnce" | "inTurn" | "asRequest" | "abandon" | "nested" | "limiter";
  options: object;
  urls: string[];
  init?: RequestInit;
}

export type Runner = (job: Job) => Promise<object[]>;

const project = process.env.YOINK_PROJECT;
cpSync(new URL("fixtures", import.meta.url), project, { recursive: true });

/** Each job is a process, which must end by itself. */
export const inProcess =
  (name: string, ...flags: string[]): Runner =>
  async (job) => {
    const args = [...flags, "main.mjs", JSON.stringify({ job: "atOnce", ...job })];
    const quiet = { DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1" };
    return JSON.parse(await run(project, await runtimePath(name), args, quiet));
  };

export const hasChromium = spawnSync("chromium", ["--version"]).status === 0;

const CHROMIUM_FLAGS = [
  ...["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
  ...["--disable-background-networking", "--disable-component-update"],
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  // Chromium does not start as root with its sandbox.
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];

/** Each job is a page, on another origin than the servers that it asks. */
export const inChromium: Runner = async (job) => {
  const contents = `
    import { perform } from "./jobs.mjs";
    const results = await perform(${JSON.stringify({ job: "atOnce", ...job })}).catch(String);
    await fetch("/", { method: "POST", body: JSON.stringify(results) });`;
  const stdin = { contents, resolveDir: project };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false });
  const body = `<script type="module">${outputFiles[0].text}</script>`;
  const reports = new EventEmitter();
  const page = await startServer({
    answer(arrival) {
      if (arrival.method === "POST") reports.emit("report");
      return { headers: { "content-type": "text/html; charset=utf-8" }, body };
    },
  });

  const profile = `--user-data-dir=${join(project, `profile-${page.port}`)}`;
  const browser = spawn("chromium", [...CHROMIUM_FLAGS, profile, page.url], {
    stdio: "ignore",
    timeout: 100_000,
  });
  const exited = once(browser, "exit");
  await Promise.race([once(reports, "report"), exited]);
  browser.kill();
  await Promise.all([exited, page.close()]);
  const report = page.requests.find(({ method }) => method === "POST");
  if (!report) throw new Error("The page reported nothing.");
  return JSON.parse(report.body.toString());
};
