import type { Wait } from "./gate.js";

/** A reply this much later than usual sat out a stall of the event loop. */
const MIN_STALL_MS = 50;
const STALL_FACTOR = 4;
/** Spread of the wake-ups of processes that want the same token. */
const RACE_SPREAD_MS = 3;
const RACE_MEMORY_MS = 1_000;
const MAX_REMEMBERED_WAKES = 1_000;

/** Corrects for what can happen between asking a store and hearing its answer. */
export class RoundTrips {
  readonly #wokenAt = new Map<string, number>();
  #wakes = 0;
  #outstanding = 0;
  #lastTripMs = Infinity;
  #racingUntil = 0;

  /** Returns a ticket for `adjust`. */
  begin(): number {
    this.#outstanding++;
    return this.#wakes;
  }

  /** Whether the grants are too old to use: they would leave in a clump with the next. */
  end(tripMs: number): boolean {
    this.#outstanding--;
    const isStalled = tripMs > Math.max(MIN_STALL_MS, STALL_FACTOR * this.#lastTripMs);
    this.#lastTripMs = tripMs;
    return isStalled;
  }

  noteWake(name: string): void {
    if (this.#outstanding === 0) return;
    // Forgetting one only costs time, since waits on a shared store are also polled.
    if (this.#wokenAt.size >= MAX_REMEMBERED_WAKES) this.#wokenAt.clear();
    this.#wokenAt.set(name, ++this.#wakes);
  }

  adjust(wait: Wait, ticket: number, lostRaces: number, now: number): Wait {
    if (wait.on !== undefined && (this.#wokenAt.get(wait.on) ?? 0) > ticket) {
      return { ...wait, until: now };
    }
    if (lostRaces > 0) this.#racingUntil = now + RACE_MEMORY_MS;
    if (now >= this.#racingUntil) return wait;
    // The last winner asked first and would wake first for ever. Losers come ever earlier instead.
    const spreadMs = Math.min(RACE_SPREAD_MS, wait.until - now) / (1 + lostRaces);
    return { ...wait, until: wait.until + spreadMs * (lostRaces === 0 ? 1 : Math.random()) };
  }
}
