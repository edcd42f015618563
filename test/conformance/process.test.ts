import { expect } from "vitest";
import { runInChild } from "../support/child.js";
import { ONE_TOKEN, scenario } from "../support/scenario.js";

scenario("the process lives while a request waits, and exits when none does", async (stage) => {
  const throttle = (seconds: number) => ({ status: 429, headers: { "retry-after": seconds } });
  const server = await stage.serve({
    robots: "User-agent: *\nCrawl-delay: 0.2\nDisallow: /",
    answer: [throttle(1), { status: 302, headers: { location: "/end" } }, 200, throttle(3_000_000)],
  });
  const slow = await stage.serve();

  // Everything here leaves a long timer behind if it is careless.
  const { statuses, resources, stderr } = await runInChild(stage.driver, {
    options: {
      requestsPerSecond: 20,
      maxConcurrency: 1,
      maxWait: "1h",
      timeout: "10m",
      circuitBreaker: true,
      limits: [{ limit: 100, per: "1h" }],
      hosts: { [slow.host]: ONE_TOKEN },
    },
    urls: [server.url, server.url, slow.url],
    abandon: slow.url,
  });

  expect(statuses).toEqual([200, 429, 200]);
  expect(resources).not.toContain("Timeout");
  expect(stderr.match(/^.*disallow.*$/gim), "warnings with no listener").toHaveLength(1);
});
