/**
 * What a store counts. Meters and effects are plain data that name no feature, so every store
 * repeats only their arithmetic (ledger.ts) and never a rule.
 */

/** One record. A space holds records of a single kind. */
export interface Address {
  readonly space: string;
  readonly key: string;
}

/** A token bucket. Its record is a debt, so a changed rate also applies to what is owed. */
export interface BucketMeter extends Address {
  readonly kind: "bucket";
  readonly intervalMs: number;
  readonly burst: number;
  readonly cost: number;
  /** Lateness that may be made up, by letting the debt fall below zero. */
  readonly creditMs: number;
  /** How long the record outlives its debt, for a later meter with a longer interval. */
  readonly lingerMs: number;
}

/** An instant before which nothing passes. Charging moves it `spanMs` ahead; 0 only checks. */
export interface MarkMeter extends Address {
  readonly kind: "mark";
  readonly spanMs: number;
}

/** Weighted entries that expire. Charging adds `cost` for `spanMs`; a span of 0 only checks. */
export interface LogMeter extends Address {
  readonly kind: "log";
  /** May be `Infinity`. */
  readonly limit: number;
  readonly cost: number;
  readonly spanMs: number;
  /** Expiries are rounded up to this whole number, and equal ones share an entry. */
  readonly grainMs: number;
}

/** Passes while the stored note is the version that the caller has seen ("" for none). */
export interface NoteMeter extends Address {
  readonly kind: "note";
  readonly version: string;
}

export type Meter = BucketMeter | MarkMeter | LogMeter | NoteMeter;

/** Alternative sets of meters. The first set in which all fit is charged, and no other. */
export type Claim = readonly (readonly Meter[])[];

export interface Note {
  readonly version: string;
  readonly text: string;
}

export interface Granted {
  readonly granted: true;
  readonly choice: number;
  /** The store's own time, from which log expiries can be worked out. */
  readonly at: number;
}

/** The longest wait of the choice that could go soonest, or else the first stale note. */
export interface Refused {
  readonly granted: false;
  readonly choice: number;
  /** Its index in the choice, or `STORE_ITSELF`. */
  readonly meter: number;
  readonly waitMs: number;
  /** Entries of a log are in the way, so taking one back could end the wait early. */
  readonly crowded: boolean;
  /** For a note meter: what is stored, if anything. */
  readonly note?: Note | undefined;
}

export type Decision = Granted | Refused;

/** In `Refused.meter`: the store cannot answer now. */
export const STORE_ITSELF = -1;

/** Moves a mark to `forMs` from now, unless it is already later. */
export interface ExtendEffect extends Address {
  readonly kind: "extend";
  readonly forMs: number;
}

/** Changes the weight that a log holds until `until`, in the store's time. Never below zero. */
export interface AdjustEffect extends Address {
  readonly kind: "adjust";
  readonly until: number;
  readonly by: number;
}

/** Lays a lower limit over a log for `keepMs`; 0 lifts it. After `resetMs`, one charge fits. */
export interface CapEffect extends Address {
  readonly kind: "cap";
  readonly limit: number;
  readonly resetMs: number;
  readonly keepMs: number;
  /** The store's time when this was asked for. Only news later than the cap can raise it. */
  readonly asOf: number;
  /** A reset later than the stored one by less than this is the same reset, rounded up. */
  readonly roundingMs: number;
}

export interface NoteEffect extends Address, Note {
  readonly kind: "note";
  readonly keepMs: number;
}

/** Undoes the charge of a bucket or a mark, unless a later one has been made on top of it. */
export interface RefundEffect extends Address {
  readonly kind: "refund";
  readonly of: "bucket" | "mark";
  /** The store's time at the charge. */
  readonly at: number;
  /** The bucket's cost, or the mark's span. */
  readonly amount: number;
}

export type Effect = ExtendEffect | AdjustEffect | CapEffect | NoteEffect | RefundEffect;

/** When the entry of a log charged at `at` expires. */
export function expiryOf(meter: Pick<LogMeter, "spanMs" | "grainMs">, at: number): number {
  return Math.ceil((at + meter.spanMs) / meter.grainMs) * meter.grainMs;
}
