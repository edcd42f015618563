import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { YoinkOptions } from "@yoink/http";
import { buildSync } from "esbuild";

/** A store, as something that can be sent to another process. */
export type Place = { path: string } | { port: number; prefix: string };

export interface WorkerSetup {
  place: Place;
  options?: YoinkOptions;
  /** Sent with each request as `x-worker`. */
  name?: string;
  /** How far ahead of the machine's clock its `Date` is. */
  skewMs?: number;
}

export interface Worker {
  /** Requests all at once. Each outcome is a status or an error's code. */
  get(urls: string[]): Promise<(number | string)[]>;
  /** Keeps `callers` requests queued for `ms`, and lets the last ones finish. */
  saturate(url: string, callers: number, ms: number): Promise<{ ok: number; failed: number }>;
  /** Epoch instants at which its Redis client became ready. */
  connections(): Promise<number[]>;
  kill(): Promise<void>;
}

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Lets a bundle outside the project find its packages. */
export const BUNDLE_ENV = { ...process.env, NODE_PATH: here("../../../node_modules") };

/** Bundles programs of this folder, which then start many times faster than through tsx. */
export function bundle(name: string): { file: string; remove(): void } {
  const folder = mkdtempSync(join(tmpdir(), "yoink-bundle-"));
  const file = join(folder, "main.cjs");
  buildSync({
    entryPoints: [here(name)],
    outfile: file,
    bundle: true,
    platform: "node",
    external: ["libsql"],
    logLevel: "error",
  });
  return { file, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

/** Worker processes, each with a polite fetch of its own. */
export function createFleet() {
  const program = bundle("worker-main.ts");
  const workers: Worker[] = [];

  async function start(setup: WorkerSetup): Promise<Worker> {
    const child = fork(program.file, [JSON.stringify(setup)], { env: BUNDLE_ENV, execArgv: [] });
    const answers = new Map<number, (result: never) => void>();
    child.on("message", ([id, result]: [number, never]) => answers.get(id)?.(result));
    const died = once(child, "exit").then(([code, signal]) => {
      throw new Error(`A worker ended with ${signal ?? code}.`);
    });
    const ask = (method: string, ...parameters: unknown[]) =>
      Promise.race([
        died,
        new Promise<never>((resolve) => {
          const id = answers.size;
          answers.set(id, resolve);
          child.send([id, method, parameters]);
        }),
      ]);
    const worker: Worker = {
      get: (urls) => ask("get", urls),
      saturate: (...parameters) => ask("saturate", ...parameters),
      connections: () => ask("connections"),
      async kill() {
        child.kill("SIGKILL");
        await died.catch(() => {});
      },
    };
    workers.push(worker);
    await ask("start");
    return worker;
  }

  return {
    start,
    async close() {
      await Promise.all(workers.map((worker) => worker.kill()));
      program.remove();
    },
  };
}
