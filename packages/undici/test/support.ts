import undici from "undici";
import { onTestFinished, vi } from "vitest";
import { type ServerOptions, startServer } from "../../../test/support/server.js";
import { yoinkDispatcher } from "../src/index.js";

export const FAST = {
  requestsPerSecond: 10_000,
  burstSize: 1000,
  respectRobots: false,
  adaptive: false,
  retry: { baseDelay: 1, jitter: 0 },
};

export const THROTTLED = { status: 429, body: "slow down" };

export async function serve(options?: ServerOptions) {
  const server = await startServer(options);
  onTestFinished(server.close);
  return server;
}

export function polite(options = {}, wrapped: undici.Dispatcher = new undici.Agent()) {
  return yoinkDispatcher({ ...FAST, ...options }, wrapped);
}

/** The messages of an instance's warnings, as they come, whether as events or on stderr. */
export function warningsOf({ yoink }) {
  const messages: string[] = [];
  yoink.on("warning", ({ message }) => messages.push(message));
  const printer = vi.spyOn(console, "warn").mockImplementation((text) => messages.push(text));
  onTestFinished(() => printer.mockRestore());
  return messages;
}
