import type { Effect } from "./meters.js";

/** An effect, and when it was made by this process's clock. Its durations count from then. */
export interface Dated {
  readonly effect: Effect;
  readonly madeAt: number;
}

/** The effect as it would be made at `now`, or undefined if nothing is left of it. */
export function aged({ effect, madeAt }: Dated, now: number, storeNow: number): Effect | undefined {
  const left = (ms: number): number => Math.max(0, ms - (now - madeAt));
  switch (effect.kind) {
    case "adjust":
      return effect.until > storeNow && effect.by !== 0 ? effect : undefined;
    case "extend":
      return left(effect.forMs) > 0 ? { ...effect, forMs: left(effect.forMs) } : undefined;
    // With no time left, these two still remove what they replaced.
    case "cap":
      return { ...effect, resetMs: left(effect.resetMs), keepMs: left(effect.keepMs) };
    case "note":
      return { ...effect, keepMs: left(effect.keepMs) };
    case "refund":
      return effect;
  }
}

/** One effect that does the work of both, which concern the same record or log entry. */
export function merged(older: Dated | undefined, newer: Dated): Dated {
  const { effect, madeAt } = newer;
  if (effect.kind === "adjust" && older?.effect.kind === "adjust") {
    return { effect: { ...effect, by: older.effect.by + effect.by }, madeAt };
  }
  if (effect.kind === "extend" && older?.effect.kind === "extend") {
    return older.madeAt + older.effect.forMs > madeAt + effect.forMs ? older : newer;
  }
  return newer;
}

/** Writes set aside during an outage. Merged, so it grows with records and not with requests. */
export class Backlog {
  readonly #entries = new Map<string, Dated>();

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  /** Marks and notes. A lost change to a log mends itself when the entry expires. */
  get lastingWrites(): number {
    let count = 0;
    for (const { effect } of this.#entries.values()) {
      if (effect.kind === "extend" || effect.kind === "note") count++;
    }
    return count;
  }

  add(effects: readonly Effect[], madeAt: number): void {
    for (const effect of effects) {
      // It could be merged with nothing, and to go without it only costs time.
      if (effect.kind === "refund") continue;
      const entry = effect.kind === "adjust" ? effect.until : "";
      const name = `${effect.space} ${entry} ${effect.key}`;
      const sum = merged(this.#entries.get(name), { effect, madeAt });
      if (sum.effect.kind === "adjust" && sum.effect.by === 0) this.#entries.delete(name);
      else this.#entries.set(name, sum);
    }
  }

  drain(now: number, storeNow: number): Effect[] {
    const effects = [...this.#entries.values()].flatMap(
      (dated) => aged(dated, now, storeNow) ?? [],
    );
    this.#entries.clear();
    return effects;
  }
}
