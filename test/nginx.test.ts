import { describe, expect, test, vi } from "vitest";
import { allOk, volley } from "./support/checks.js";
import { onePerAdapter } from "./support/clients.js";
import { startNginx } from "./support/nginx.js";
import { program } from "./support/programs.js";

const nginx = await program("nginx");
const REQUESTS = 200;
const RATE = 20;

// The job takes 10 s, and several times that on a busy machine.
vi.setConfig({ testTimeout: 120_000 });

describe.skipIf(!nginx.path)(nginx.title("nginx at 20 a second, burst=2 nodelay"), () => {
  async function limitedNginx({ onTestFinished }) {
    const server = await startNginx({ requestsPerSecond: RATE, burst: 2 });
    onTestFinished(server.close);
    return server;
  }

  test("refuses a bare client", async (context) => {
    const server = await limitedNginx(context);

    await volley(await onePerAdapter[0].bare(), server, 50, { method: "POST" });

    expect((await server.log()).map(({ status }) => status)).toContain(429);
  });

  for (const driver of onePerAdapter) {
    test.concurrent(`delivers 200 at once with no 429 [${driver.name}]`, async (context) => {
      const server = await limitedNginx(context);
      const client = await driver.polite({ requestsPerSecond: RATE });
      const startedAt = performance.now();

      const statuses = await volley(client, server, REQUESTS);

      const seconds = (performance.now() - startedAt) / 1000;
      const pages = (await server.log()).filter(({ path }) => path !== "/robots.txt");
      const refused = pages.filter(({ status }) => status === 429).length;
      console.log(
        `${driver.name}: ${pages.length} sent, ${refused} refused, ${seconds.toFixed(2)} s`,
      );
      expect(statuses).toEqual(allOk(REQUESTS));
      expect(pages.map(({ status }) => status)).toEqual(allOk(REQUESTS));
      expect(new Set(pages.map(({ path }) => path)).size).toBe(REQUESTS);
    });
  }
});
