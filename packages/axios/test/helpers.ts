import axios from "axios";
import { onTestFinished } from "vitest";
import { startServer } from "../../../test/support/server.js";
import { yoinkLimiter } from "../src/index.js";

/** Options under which nothing waits for long. */
export const QUICK = {
  requestsPerSecond: 1000,
  burstSize: 100,
  respectRobots: false,
  adaptive: false,
  retry: { baseDelay: 1, jitter: 0 },
};

export function polite(options = {}, defaults = {}) {
  const instance = axios.create(defaults);
  const limiter = yoinkLimiter({ ...QUICK, ...options });
  instance.interceptors.use(limiter);
  return { instance, yoink: limiter.yoink };
}

export function closedAfterTest(resource) {
  onTestFinished(() => resource.close());
  return resource;
}

export async function serve(options) {
  return closedAfterTest(await startServer(options));
}

export const redirectTo = (location, status = 302) => ({ status, headers: { location } });

/** A response whose body never ends. */
export const endless = (status, headers = {}) => ({
  write: (response) => response.writeHead(status, headers).write("start"),
});
