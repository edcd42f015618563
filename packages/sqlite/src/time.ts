import { CLOCK_NOTE_MS, CLOCK_SETBACK_MS } from "@yoink/core/internal";
import type Database from "libsql";
import type { Connection } from "./database.js";

/** Gives the time now, from the whole milliseconds that SQLite read off the machine's clock. */
export type WallClock = (sqliteMs: number) => number;

/** Adds the fraction of a millisecond, without which a gap of 10 ms could be one of 9. */
export function fineWallClock(): WallClock {
  let originMs = -Infinity;
  return (sqliteMs) => {
    const elapsedMs = performance.now();
    const wall = Math.min(Math.max(originMs + elapsedMs, sqliteMs), sqliteMs + 1);
    originMs = wall - elapsedMs;
    return wall;
  };
}

/** The store's time: the machine's, plus however far that has ever been set back. */
export class StoreTime {
  readonly #wallClock: WallClock;
  readonly #select: Database.Statement;
  readonly #update: Database.Statement;

  constructor(db: Connection, wallClock: WallClock) {
    this.#wallClock = wallClock;
    this.#select = db
      .prepare("SELECT round(1000 * unixepoch('subsec')), seen_at, offset_ms FROM clock")
      .raw();
    this.#update = db.prepare("UPDATE clock SET seen_at = ?, offset_ms = ?");
  }

  /** Call it inside a transaction. */
  now(): number {
    const [sqliteMs, seenAt, offsetMs] = this.#select.get([]) as [number, number, number];
    const now = this.#wallClock(sqliteMs) + offsetMs;
    if (now < seenAt - CLOCK_SETBACK_MS) {
      this.#update.run([seenAt, offsetMs + seenAt - now]);
      return seenAt;
    }
    if (now > seenAt + CLOCK_NOTE_MS) this.#update.run([now, offsetMs]);
    return now;
  }
}
