import type { BucketMeter } from "./meters.js";

export interface BucketRecord {
  debt: number;
  chargedAt: number;
  until: number;
}

/** Tokens owed at `now`. Time running backwards repays nothing. */
export function debtOf(meter: BucketMeter, record: BucketRecord | undefined, now: number): number {
  const floor = -meter.creditMs / meter.intervalMs;
  if (record === undefined) return floor;
  return Math.max(floor, record.debt - Math.max(0, now - record.chargedAt) / meter.intervalMs);
}

/** Zero or less when the cost fits. Requires `cost <= burst`. */
export function bucketWaitMs(meter: BucketMeter, debt: number): number {
  return (debt + meter.cost - meter.burst) * meter.intervalMs;
}

export function chargeBucket(
  meter: BucketMeter,
  record: BucketRecord,
  debt: number,
  now: number,
): BucketRecord {
  record.debt = debt + meter.cost;
  record.chargedAt = now;
  record.until = now + Math.max(0, record.debt) * meter.intervalMs + meter.lingerMs;
  return record;
}
