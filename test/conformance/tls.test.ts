import { describe, expect } from "vitest";
import { failure, shapeOf, volley } from "../support/checks.js";
import { QUICK_RETRIES, type Stage, scenario } from "../support/scenario.js";
import { certificates, lacksOpenssl } from "../support/tls.js";

/** Node's fetch refuses an Agent from some undici majors, which leaves no way to name a CA. */
async function skipUnlessBareCanTrust({ serve, bare, skip }: Stage) {
  const [server, client] = [await serve({ protocol: "https" }), await bare(certificates())];
  const error = await client.request(server.url).catch((error) => error);
  skip(
    error.cause?.code === "UND_ERR_INVALID_ARG",
    "this Node's fetch rejects this undici's Agent",
  );
}

describe.skipIf(lacksOpenssl()).concurrent("with a private CA (needs openssl)", () => {
  for (const protocol of ["https", "http2"] as const) {
    scenario(`robots.txt and retries use the caller's TLS settings: ${protocol}`, async (stage) => {
      await skipUnlessBareCanTrust(stage);
      const robots = "User-agent: *\nCrawl-delay: 2";
      const server = await stage.serve({ protocol, robots, answer: [503, 200] });
      const client = await stage.frozen(QUICK_RETRIES, undefined, certificates());
      const statuses = volley(client, server, 1);

      await client.arriveAt(server, [0, 2000]);

      expect(await statuses).toEqual([200]);
    });
  }

  scenario("the caller's TLS settings hold through a proxy", async (stage) => {
    await skipUnlessBareCanTrust(stage);
    const [server, proxy] = [await stage.serve({ protocol: "https" }), await stage.proxy()];
    const client = await stage.frozen({ proxies: [proxy.url] }, undefined, certificates());

    expect((await client.request(server.url)).status).toBe(200);

    expect([...server.robotsRequests, ...server.requests].map(proxy.carried)).toEqual([true, true]);
  });

  scenario("an untrusted server fails as in the bare client, once", async (stage) => {
    const server = await stage.serve({ protocol: "https" });
    const client = await stage.polite(QUICK_RETRIES);

    const error = await failure(client.request(server.url));

    expect(shapeOf(error)).toEqual(
      shapeOf(await failure((await stage.bare()).request(server.url))),
    );
    expect([...server.requests, ...server.robotsRequests]).toEqual([]);
    expect(client.yoink.stats().total).toBe(1);
  });
});
