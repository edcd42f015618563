import type { Clock } from "@yoink/core";

/** Long work that yields wherever its caller may let the event loop turn. */
export type Slices<Value> = Generator<void, Value>;

/** A millisecond or two of reading or matching. */
export const SLICE_CHARS = 8 * 1024;

export function atOnce<Value>(slices: Slices<Value>): Value {
  let step = slices.next();
  while (!step.done) step = slices.next();
  return step.value;
}

export async function overTurns<Value>(slices: Slices<Value>, clock: Clock): Promise<Value> {
  for (;;) {
    const step = slices.next();
    if (step.done) return step.value;
    await new Promise<void>((resolve) => clock.setTimer(resolve, 0));
  }
}
