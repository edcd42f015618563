/** yoink's only source of time. */
export interface Clock {
  /** Milliseconds that never go backwards, for intervals. */
  now(): number;
  /** Epoch milliseconds, for calendars and dates. */
  wallNow(): number;
  /**
   * Calls back once after `delayMs`, and returns a function that cancels.
   * A `background` timer is housekeeping, and must not keep the process alive.
   */
  setTimer(callback: () => void, delayMs: number, background?: boolean): () => void;
}

/** A longer delay overflows `setTimeout`, which then fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

// Starting near the epoch makes it harmless for a policy to defer until `Date.now() + x`.
const origin = Date.now() - performance.now();

export const systemClock: Clock = {
  now: () => origin + performance.now(),
  wallNow: () => Date.now(),
  setTimer(callback, delayMs, background) {
    let timer: ReturnType<typeof setTimeout>;
    const arm = (leftMs: number): void => {
      const isLastLeg = leftMs <= MAX_TIMER_MS;
      timer = isLastLeg
        ? setTimeout(callback, Math.ceil(leftMs))
        : setTimeout(arm, MAX_TIMER_MS, leftMs - MAX_TIMER_MS);
      if (background) timer.unref?.();
    };
    arm(Math.max(delayMs, 0));
    return () => clearTimeout(timer);
  },
};
