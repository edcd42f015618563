import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { findYoinkError, type YoinkError } from "@yoink/core";
import type { VirtualClock } from "@yoink/core/testing";
import type { Yoink } from "@yoink/http";
import { expect, vi } from "vitest";
import type { Call, Client } from "./clients.js";
import type { Arrival, RecordingServer } from "./server.js";

/** What the contract lets a fast bucket make up, which also covers rounded timers. */
const ALLOWANCE_MS = 2;

/** Only a fault waits this long. */
const PATIENCE_MS = 45_000;

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** Lets a call fail before anyone awaits it, or never be awaited. */
export function started<T>(call: Promise<T>): Promise<T> {
  call.catch(() => {});
  return call;
}

/** Requests `/0`, `/1` and so on, all at once, and resolves with their statuses. */
export function volley(client: Client, server: { url: string }, count: number, call?: Call) {
  const calls = times(count, (index) => client.request(`${server.url}/${index}`, call));
  return started(Promise.all(calls).then((results) => results.map(({ status }) => status)));
}

export const allOk = (count: number) => times(count, () => 200);

/** Retries an assertion until it holds. */
export function eventually(assert: () => void): Promise<void> {
  return vi.waitFor(assert, { timeout: PATIENCE_MS, interval: 10 });
}

/** Waits for `read` to give `count`. Polls plainly, as a failing assertion is costly. */
export async function reaches(read: () => number, count: number, orMore = false): Promise<void> {
  const giveUpAt = performance.now() + PATIENCE_MS;
  while (orMore ? read() < count : read() !== count) {
    if (performance.now() > giveUpAt)
      expect.fail(`${read} is ${read()}, and never became ${count}`);
    await sleep(10);
  }
}

export function queued({ yoink }: { yoink: Yoink }, count: number): Promise<void> {
  return reaches(() => yoink.stats().queued, count);
}

/** Gives a request that should not have left the time to arrive. */
export function settle(): Promise<void> {
  return sleep(25);
}

/** What a call rejected with. */
export function failure(call: Promise<unknown>): Promise<unknown> {
  return started(
    call.then(
      (result) => expect.fail(`The call should have failed, but gave ${JSON.stringify(result)}`),
      (error) => error,
    ),
  );
}

/** The `YoinkError` that a call rejected with. */
export function refusal(call: Promise<unknown>): Promise<YoinkError> {
  return started(failure(call).then((error) => findYoinkError(error) ?? Promise.reject(error)));
}

/** An error followed by its causes. */
export function chainOf(error: unknown): unknown[] {
  const cause = (error as Error | undefined)?.cause;
  return cause && cause !== error ? [error, ...chainOf(cause)] : [error];
}

/** What callers tell errors apart by. */
export function shapeOf(error: unknown) {
  const { name, code, constructor: type } = error as Error & { code?: unknown };
  return { type: type.name, name, code };
}

/** All that logging a value in depth would show. */
export function everythingIn(value: unknown): string {
  return inspect(value, { depth: 5, maxArrayLength: null, maxStringLength: null });
}

/**
 * The nth arrival came no sooner than `from + n * intervalMs`. Take `from` before the cause,
 * so that a slow machine can only help.
 */
export function expectPaced(arrivals: Arrival[], from: number, intervalMs: number): void {
  const instants = arrivals.map(({ at }) => at - from).sort((a, b) => a - b);
  expect(instants.length).toBeGreaterThan(0);
  for (const [index, at] of instants.entries()) {
    expect(at, `arrival ${index}`).toBeGreaterThanOrEqual(index * intervalMs - ALLOWANCE_MS);
  }
}

/**
 * Moves a virtual clock to each instant in turn, checking that the server has received nothing
 * new a millisecond before it, and exactly what is due at it. List every arrival since the clock's
 * start or since the previous check: instants count from the clock's present.
 */
export async function expectArrivals(
  { clock, yoink, server }: { clock: VirtualClock; yoink: Yoink; server: RecordingServer },
  instantsMs: number[],
): Promise<void> {
  const before = checked.get(server) ?? 0;
  checked.set(server, before + instantsMs.length);
  const expectDue = async (nowMs: number) => {
    const due = before + instantsMs.filter((instant) => instant <= nowMs).length;
    await reaches(() => server.requests.length, due, true);
    await reaches(() => yoink.stats().inFlight, 0);
    await settle();
    expect(server.requests.length, `arrivals by ${nowMs} ms`).toBe(due);
  };

  let nowMs = 0;
  if (instantsMs.length === 0) await expectDue(0);
  for (const instant of new Set(instantsMs)) {
    if (instant > nowMs) {
      await reaches(() => yoink.stats().queued, 1, true);
      await clock.advance(instant - 1 - nowMs);
      await expectDue(instant - 1);
      await clock.advance(1);
    }
    nowMs = instant;
    await expectDue(instant);
  }
}

/** Moves a virtual clock on in steps, never while a request is on the wire, until `work` ends. */
export async function runClock<T>(
  { clock, yoink }: { clock: VirtualClock; yoink: Yoink },
  work: Promise<T>,
  stepMs: number,
): Promise<T> {
  let isDone = false;
  started(work.finally(() => (isDone = true)));
  // Time must not run out on the robots.txt fetch, which is not counted as in flight.
  await reaches(() => yoink.stats().total, 1, true);
  while (!isDone) {
    const { inFlight, queued } = yoink.stats();
    await (inFlight === 0 && queued > 0 ? clock.advance(stepMs) : sleep(2));
  }
  return work;
}

const checked = new WeakMap<RecordingServer, number>();
