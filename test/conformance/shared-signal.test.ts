// Not concurrent: these keep the event loop busy.
import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { queued, settle, times } from "../support/checks.js";
import { drivers } from "../support/clients.js";
import { ONE_TOKEN, stage } from "../support/scenario.js";

// Node's fetch listens once per call itself, and never shows the signal to a dispatcher.
for (const driver of drivers.filter(({ name }) => name !== "fetch over undici")) {
  const title = `10,000 calls on one signal leave no listener and no warning [${driver.name}]`;

  test(title, { timeout: 120_000 }, async (context) => {
    const { serve, kept } = stage(context, driver);
    const server = await serve();
    const client = await driver.polite(ONE_TOKEN);
    await client.request(server.url);
    const controller = new AbortController();
    const { signal } = controller;
    const warnings: string[] = [];
    const onWarning = (warning: Error) => warnings.push(warning.name);
    process.on("warning", onWarning);
    kept({ close: () => process.off("warning", onWarning) });

    const calls = Promise.allSettled(times(10_000, () => client.request(server.url, { signal })));
    await settle();
    await queued(client, 10_000);
    controller.abort();

    expect((await calls).filter(({ status }) => status === "fulfilled")).toEqual([]);
    await settle();
    expect(getEventListeners(signal, "abort").length).toBe(0);
    expect(warnings).not.toContain("MaxListenersExceededWarning");
    expect(server.requests).toHaveLength(1);
  });
}
