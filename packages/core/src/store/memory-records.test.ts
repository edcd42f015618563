import { expect, test } from "vitest";
import { VirtualClock } from "../testing.js";
import { MemoryRecords } from "./memory-records.js";

function filled(count, until) {
  const clock = new VirtualClock();
  const records = new MemoryRecords(clock);
  const put = (key, at) => records.set({ space: "marks", key: String(key) }, at, clock.now(), true);
  for (let key = 0; key < count; key++) put(key, until);
  return { clock, records, put };
}

test("records are freed after they expire, with no further write and no timer that holds the process", async () => {
  const { clock, records, put } = filled(10_000, 500);
  put("lasting", 60_000);
  expect(clock.pendingTimers).toBe(0);
  await clock.advance(1_000);
  expect(records.size).toBe(1);
  expect(records.get({ space: "marks", key: "lasting" }, clock.now())).toBe(60_000);
  await clock.advance(61_000);
  expect(records.size).toBe(0);
});

test("writes sweep when timers cannot run", () => {
  const { clock, records, put } = filled(10_000, 500);
  clock.stall(1_000);
  for (let key = 0; key < 10; key++) put(`new ${key}`, 9_000);
  expect(records.size).toBe(10);
});
