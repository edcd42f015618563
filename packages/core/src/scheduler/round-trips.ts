import type { Decision } from "../store/meters.js";
import type { Wait } from "./gate.js";

/** A reply this much later than usual sat out a stall of the event loop. */
const MIN_STALL_MS = 50;
const STALL_FACTOR = 4;
const MAX_REMEMBERED_WAKES = 1_000;

/** How late the last winner comes for the next token, while other processes want it too. */
const WINNER_DELAY_MS = 3;
const RACE_MEMORY_MS = 1_000;
/** After each run of this many losses, a lane comes early and asks until the token is there. */
const LOSSES_PER_HEAD_START = 8;
const HEAD_START_MS = 4;
/** A timer can fire this much too soon. */
const TIMER_GRAIN_MS = 1;

/** How one lane fares against other processes. */
export class Race {
  /** Times in a row that it came when told to, and another process had been first. */
  losses = 0;
  /** How long before its token it last meant to ask. */
  leadMs = 0;
}

/** One question to a store, and its answer. */
export interface Trip {
  /** Wakes so far, when it began. */
  readonly wakes: number;
  readonly askedAt: number;
}

/** Corrects for what can happen between asking a store and hearing its answer. */
export class RoundTrips {
  readonly #wokenAt = new Map<string, number>();
  #wakes = 0;
  #outstanding = 0;
  #racingUntil = 0;
  /** Our time less the store's, as near as its promptest decisions show. */
  #offsetMs = -Infinity;
  #lastGrantAt = Number.NaN;
  /** A store counts as slow, and not as stalled, once all of these are long. */
  readonly #latestAgesMs = [0, 0, 0];
  #usualAgeMs = 0;

  begin(askedAt: number): Trip {
    this.#outstanding++;
    return { wakes: this.#wakes, askedAt };
  }

  /**
   * Whether the grants are too old to use: they would leave in a clump with the next. Only the
   * time since the store granted counts, so waiting for its lock does not void a grant.
   */
  end({ askedAt }: Trip, [first]: readonly Decision[], now: number): boolean {
    this.#outstanding--;
    if (!first?.granted) return false;
    this.#offsetMs = Math.min(now - first.at, Math.max(this.#offsetMs, askedAt - first.at));
    const ageMs = now - first.at - this.#offsetMs;
    // Grants of one instant sat out the same stall, so one must not excuse the next.
    if (first.at !== this.#lastGrantAt) {
      this.#lastGrantAt = first.at;
      this.#usualAgeMs = Math.min(...this.#latestAgesMs);
      this.#latestAgesMs.shift();
      this.#latestAgesMs.push(ageMs);
    }
    return ageMs > Math.max(MIN_STALL_MS, STALL_FACTOR * this.#usualAgeMs);
  }

  noteWake(name: string): void {
    if (this.#outstanding === 0) return;
    // Forgetting one only costs time, since waits on a shared store are also polled.
    if (this.#wokenAt.size >= MAX_REMEMBERED_WAKES) this.#wokenAt.clear();
    this.#wokenAt.set(name, ++this.#wakes);
  }

  /** When to ask again. `cameInVain`: the lane had waited its time, and was granted nothing. */
  adjust(wait: Wait, trip: Trip, race: Race, cameInVain: boolean, now: number): Wait {
    if (wait.on !== undefined && (this.#wokenAt.get(wait.on) ?? 0) > trip.wakes) {
      return { ...wait, until: now };
    }
    const waitMs = wait.until - now;
    const tripMs = now - trip.askedAt;
    if (cameInVain && waitMs > race.leadMs + TIMER_GRAIN_MS) {
      race.losses++;
      this.#racingUntil = now + RACE_MEMORY_MS;
    }

    // The wait began half a trip ago and the next question takes the other half. Asking too soon
    // is harmless, as the store decides.
    race.leadMs = tripMs;
    if (race.losses === 0) {
      // The last winner would otherwise be first for ever.
      if (now < this.#racingUntil) race.leadMs -= Math.min(WINNER_DELAY_MS, waitMs);
    } else if (race.losses % LOSSES_PER_HEAD_START === 0 && tripMs > 0) {
      race.leadMs += HEAD_START_MS;
    }
    const until = Math.max(now, wait.until - race.leadMs);
    race.leadMs = Math.max(0, race.leadMs);
    return { ...wait, until };
  }
}
