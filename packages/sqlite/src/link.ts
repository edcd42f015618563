import { setTimeout as sleep } from "node:timers/promises";
import {
  applyEffects,
  type Call,
  DEADLINE_MS,
  type Link,
  type Receipt,
  takeClaims,
} from "@yoink/core/internal";
import { type Connection, checkFormat, inTransaction, openFile, setUp } from "./database.js";
import { explain, LOCKED } from "./errors.js";
import { SqliteRecords } from "./records.js";
import { fineWallClock, StoreTime, type WallClock } from "./time.js";

/** Ends before the deadline, so that the failure is known to be a lock and nothing runs late. */
const LOCK_WAIT_MS = 0.75 * DEADLINE_MS;
const MAX_LOCK_GAP_MS = 16;

type Transact = (calls: readonly Call[]) => Receipt;

/** Runs each batch as one immediate transaction. It waits for a lock on timers, never blocking. */
export class SqliteLink implements Link {
  readonly name: string;
  readonly #path: string;
  readonly #wallClock: WallClock;
  #db: Connection | undefined = undefined;
  #transact: Transact | undefined = undefined;

  constructor(path: string, wallClock = fineWallClock()) {
    this.name = `The store ${path}`;
    this.#path = path;
    this.#wallClock = wallClock;
  }

  /** Throws a `LinkError`. Harmless when repeated. */
  open(): Transact {
    try {
      this.#db ??= openFile(this.#path);
      this.#transact ??= transactor(this.#db, this.#path, this.#wallClock);
      return this.#transact;
    } catch (error) {
      const failure = explain(this.#path, error);
      // Kept through a lock: libsql frees a closed connection only when it is garbage collected.
      if (failure.isFault) {
        this.#db?.close();
        this.#db = undefined;
      }
      throw failure;
    }
  }

  async run(calls: readonly Call[]): Promise<Receipt> {
    const giveUpAt = performance.now() + LOCK_WAIT_MS;
    for (let tries = 1; ; tries++) {
      try {
        return this.open()(calls);
      } catch (error) {
        const failure = explain(this.#path, error);
        if (failure.message !== LOCKED || performance.now() >= giveUpAt) throw failure;
      }
      await sleep(1 + Math.random() * Math.min(tries, MAX_LOCK_GAP_MS), undefined, { ref: false });
    }
  }
}

function transactor(db: Connection, path: string, wallClock: WallClock): Transact {
  setUp(db, path);
  const records = new SqliteRecords(db);
  const time = new StoreTime(db, wallClock);
  const selectFormat = db.prepare("PRAGMA user_version").raw();

  return (calls) =>
    inTransaction(db, () => {
      // A newer yoink may upgrade the file while this one runs.
      checkFormat((selectFormat.get([]) as [number])[0], path);
      const at = time.now();
      try {
        const decisions = calls.map((call) => {
          if (!call.effects) return takeClaims(records, call.claims, at, call.peek);
          applyEffects(records, call.effects, at);
          return [];
        });
        records.save(at);
        return { at, era: "", decisions };
      } finally {
        records.forget();
      }
    });
}
