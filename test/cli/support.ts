import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { main } from "../../packages/cli/src/main.js";
import { ROOT } from "../../scripts/workspaces.mjs";
import { startServer } from "../support/server.js";

export const FAST = ["--rate-limit", "500"];

export const linesIn = (output) =>
  output
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export function screen(traits = {}) {
  const stream = new Writable({
    write(chunk, _encoding, done) {
      stream.text += chunk;
      done();
    },
  });
  return Object.assign(stream, { text: "", ...traits });
}

/** Runs the command inside this process. */
export function start(args, io = {}) {
  const { stdin = Readable.from([]), stdout = screen(), stderr = screen(), env = {} } = io;
  const controller = new AbortController();
  const { signal } = controller;
  const ended = main(args, { stdin: () => stdin, stdout, stderr, env, signal }).then((code) => ({
    code,
    stdout: stdout.text,
    stderr: stderr.text,
    get lines() {
      return linesIn(stdout.text);
    },
    get byPath() {
      return Object.fromEntries(this.lines.map((line) => [new URL(line.url).pathname, line]));
    },
  }));
  return {
    ended,
    stdout,
    stderr,
    interrupt() {
      controller.abort();
      return ended;
    },
  };
}

export const run = (args, io) => start(args, io).ended;
export const crawl = (...args) => run(["crawl", ...FAST, ...args]);

/** Runs Node on the sources, as a process of its own. */
export function spawnNode(args, cwd = ROOT) {
  const tsx = join(ROOT, "node_modules/tsx/dist/loader.mjs");
  const env = { ...process.env, TSX_TSCONFIG_PATH: join(ROOT, "tsconfig.json") };
  const child = spawn(process.execPath, ["--import", tsx, ...args], { cwd, env });
  const ended = Promise.all([once(child, "exit"), text(child.stderr)]);
  return { child, ended: ended.then(([[code], stderr]) => ({ code, stderr })) };
}

export const BIN = join(ROOT, "packages/cli/src/bin.ts");

export const html = (body, extra = {}) => ({
  headers: { "content-type": "text/html" },
  body,
  ...extra,
});
export const linking = (...hrefs) => html(hrefs.map((href) => `<a href="${href}">x</a>`).join(""));
export const redirect = (location) => ({ status: 302, headers: { location } });

/** Serves `pages` by path, and an empty page for any other. A page may be a function. */
export async function site({ onTestFinished }, pages = {}, robots = undefined) {
  const server = await startServer({
    robots,
    answer({ path }) {
      const page = pages[path] ?? pages["*"] ?? html("");
      return typeof page === "function" ? page() : page;
    },
  });
  onTestFinished(server.close);
  return server;
}

export async function tempFile({ onTestFinished }, name, content) {
  const folder = await mkdtemp(join(tmpdir(), "yoink-cli-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  await writeFile(join(folder, name), content);
  return join(folder, name);
}

export async function until(condition) {
  while (!condition()) await sleep(10);
}
