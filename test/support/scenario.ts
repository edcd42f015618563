import { VirtualClock } from "@yoink/core/testing";
import type { Yoink, YoinkOptions } from "@yoink/http";
import { type TestContext, test, vi } from "vitest";
import { expectArrivals } from "./checks.js";
import { type Driver, drivers, type PoliteClient, type Setup } from "./clients.js";
import { refusingPort } from "./loopback.js";
import { type ProxyOptions, startProxy } from "./proxy.js";
import { type RecordingServer, type ServerOptions, startServer } from "./server.js";

/** A bucket that never binds. */
export const UNPACED = { requestsPerSecond: 1000, burstSize: 1000 };

/** A bucket whose second request would outlast the test, so finishing proves that none waited. */
export const ONE_TOKEN = { requestsPerSecond: 1 / 600 };

export const QUICK_RETRIES = { ...UNPACED, adaptive: false, retry: { baseDelay: 10, jitter: 0 } };

const EVENTS = [
  "wait",
  "throttle",
  "retry",
  "warning",
  "lowQuota",
  "rateChange",
  "circuit",
] as const;

type Events = Record<(typeof EVENTS)[number], unknown[]>;

function recordEvents(yoink: Yoink): Events {
  const recordings = EVENTS.map((name) => {
    const payloads: unknown[] = [];
    yoink.on(name, (payload) => payloads.push(payload));
    return [name, payloads];
  });
  return Object.fromEntries(recordings);
}

/** Starts what a test needs, and stops all of it when the test ends. */
export function stage({ onTestFinished, skip }: TestContext, driver: Driver) {
  function kept<T extends { close(): unknown }>(resource: T): T {
    onTestFinished(async () => void (await resource.close()));
    return resource;
  }

  async function polite(source: YoinkOptions | Yoink, setup?: Setup) {
    const client: PoliteClient = await driver.polite(source, setup);
    kept({ close: () => client.yoink.close({ drain: 0 }) });
    return { ...client, events: recordEvents(client.yoink) };
  }

  /** A client whose time stands still until the test moves it. */
  async function frozen(options: YoinkOptions, wallNow?: number, setup?: Setup) {
    const clock = new VirtualClock(wallNow === undefined ? {} : { wallNow });
    const client = await polite({ ...options, clock }, setup);
    const arriveAt = (server: RecordingServer, instantsMs: number[]) =>
      expectArrivals({ clock, yoink: client.yoink, server }, instantsMs);
    return { ...client, clock, arriveAt };
  }

  return {
    driver,
    skip,
    kept,
    polite,
    frozen,
    bare: driver.bare,
    serve: async (options?: ServerOptions) => kept(await startServer(options)),
    proxy: async (options?: ProxyOptions) => kept(await startProxy(options)),
    /** An origin that refuses connections. */
    deadUrl: async () => `http://127.0.0.1:${kept(await refusingPort()).port}`,
  };
}

export type Stage = ReturnType<typeof stage>;

/** One test for each driver, or for each of those given. */
export function scenario(title: string, run: (stage: Stage) => Promise<void>, only = drivers) {
  // These tests mostly sleep, and their time limit must suit a very busy machine.
  vi.setConfig({ maxConcurrency: 28, testTimeout: 90_000 });
  for (const driver of only) {
    test.concurrent(`${title} [${driver.name}]`, (context) => run(stage(context, driver)));
  }
}

/** The drivers that can leave a body unread. */
export const streaming = drivers.filter(({ streams }) => streams);
