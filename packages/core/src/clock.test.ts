import { afterEach, expect, test, vi } from "vitest";
import { systemClock } from "./clock.js";

afterEach(() => vi.useRealTimers());

test("a timer longer than setTimeout can hold fires on time, and can be cancelled on the way", () => {
  vi.useFakeTimers();
  const [kept, cancelled] = [vi.fn(), vi.fn()];
  systemClock.setTimer(kept, 3e9);
  const cancel = systemClock.setTimer(cancelled, 3e9);
  vi.advanceTimersByTime(3e9 - 1);
  cancel();
  expect(kept).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect([kept.mock.calls.length, cancelled.mock.calls.length]).toEqual([1, 0]);
});
