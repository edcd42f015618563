import { createEngine } from "@yoink/core";
import { VirtualClock } from "@yoink/core/testing";
import { expect, test } from "vitest";
import { pollInterval } from "../examples/policy.js";

test("a polled URL waits as long as it was told, and holds no other", async () => {
  const clock = new VirtualClock();
  const engine = createEngine({ clock, policies: [pollInterval()] });
  const leftAt = async (path: string) => {
    const permit = await engine.admit({ url: `https://api.test${path}` });
    await permit.release({ status: 200, headers: { "x-poll-interval": "20" } });
    return clock.now();
  };

  await leftAt("/events");
  const later = Promise.all([leftAt("/events"), leftAt("/issues")]);
  await clock.advance(60_000);

  expect(await later).toEqual([20_000, 500]);
});
