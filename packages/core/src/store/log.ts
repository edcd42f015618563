import type { CapEffect, LogMeter } from "./meters.js";

export interface LogRecord {
  /** Ascending, one per weight. */
  expiries: number[];
  weights: number[];
  total: number;
  cap: Cap | null;
  until: number;
}

interface Cap {
  limit: number;
  setAt: number;
  resetAt: number;
  until: number;
}

/** Absorbs the rounding of fractional weights. */
const WEIGHT_EPSILON = 1e-9;

export function emptyLog(): LogRecord {
  return { expiries: [], weights: [], total: 0, cap: null, until: 0 };
}

/** Drops what has expired by `now`. */
export function trimLog(log: LogRecord, now: number): LogRecord {
  while ((log.expiries[0] ?? Infinity) <= now) {
    log.expiries.shift();
    log.total -= log.weights.shift() as number;
  }
  if (log.expiries.length === 0) log.total = 0;
  if (log.cap !== null && log.cap.until <= now) log.cap = null;
  return log;
}

/** The wait that a cap imposes whatever the log holds. */
export function capWaitMs(meter: LogMeter, { cap }: LogRecord, now: number): number {
  return cap !== null && cap.limit < meter.cost ? Math.max(0, cap.resetAt - now) : 0;
}

/** The wait until enough entries have expired. Requires `cost <= limit`. */
export function crowdWaitMs(meter: LogMeter, log: LogRecord, now: number): number {
  const capLimit = log.cap === null ? Infinity : Math.max(log.cap.limit, meter.cost);
  let excess = log.total + meter.cost - Math.min(meter.limit, capLimit);
  let freeAt = now;
  for (let index = 0; excess > WEIGHT_EPSILON && index < log.weights.length; index++) {
    excess -= log.weights[index] as number;
    freeAt = log.expiries[index] as number;
  }
  return freeAt - now;
}

export function adjustLog(log: LogRecord, until: number, by: number): void {
  const { expiries, weights } = log;
  let index = expiries.length;
  while (index > 0 && (expiries[index - 1] as number) >= until) index--;

  if (expiries[index] === until) {
    const before = weights[index] as number;
    if (before + by > WEIGHT_EPSILON) {
      weights[index] = before + by;
      log.total += by;
    } else {
      removeAt(expiries, index);
      removeAt(weights, index);
      log.total -= before;
    }
  } else if (by > WEIGHT_EPSILON) {
    insertAt(expiries, index, until);
    insertAt(weights, index, by);
    log.total += by;
  }
  stampLog(log);
}

export function capLog(log: LogRecord, effect: CapEffect, now: number): void {
  const old = log.cap;
  const isRaise = old !== null && effect.limit > old.limit;
  if (isRaise && effect.asOf < old.setAt) return;

  let resetAt = now + effect.resetMs;
  if (old !== null && !isRaise && old.resetAt > now && resetAt - old.resetAt < effect.roundingMs) {
    resetAt = Math.min(resetAt, old.resetAt);
  }
  const until = now + effect.keepMs;
  log.cap = until > now ? { limit: effect.limit, setAt: now, resetAt, until } : null;
  stampLog(log);
}

function stampLog(log: LogRecord): void {
  log.until = Math.max(log.expiries.at(-1) ?? 0, log.cap?.until ?? 0);
}

// Nearly every change is at the end, where `splice` is many times slower.
function insertAt(values: number[], index: number, value: number): void {
  if (index === values.length) values.push(value);
  else values.splice(index, 0, value);
}

function removeAt(values: number[], index: number): void {
  if (index === values.length - 1) values.pop();
  else values.splice(index, 1);
}
