// What the callers and the hosts, which run in different processes, agree on.
import { createHash } from "node:crypto";

/** Milliseconds on the machine's monotonic clock, which every process reads alike. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

/** Up to eight numbers from 0 to 1 that depend on the labels alone, and so not on timing. */
export function dice(...labels: unknown[]): () => number {
  const digest = createHash("sha256").update(labels.join()).digest();
  let rolls = 0;
  return () => digest.readUInt32BE(4 * rolls++) / 2 ** 32;
}

export const MAX_CONCURRENCY = 100;

export interface Kind {
  /** Its rule in `hosts`. */
  rule: {
    requestsPerSecond: number;
    burstSize: number;
    maxConcurrencyPerHost?: number;
    timeout?: number;
    limits?: { limit: number; per: number }[];
    [option: string]: unknown;
  };
  crawlDelayMs?: number;
  /** No call to it is aborted, so the server's own count of open requests is exact. */
  isNeverAborted?: boolean;
}

const FAST = { requestsPerSecond: 100, burstSize: 10 };

export const KINDS: Kind[] = [
  { rule: { requestsPerSecond: 40, burstSize: 2, respectRobots: false } },
  { rule: { ...FAST, maxConcurrencyPerHost: 2 }, isNeverAborted: true },
  { rule: { ...FAST, maxConcurrencyPerHost: 4, timeout: 600 } },
  {
    rule: {
      ...FAST,
      timeout: 1_000,
      cache: { maxBytes: 2 ** 19 },
      classify: async (response) => void (await response.text()),
    },
  },
  { rule: FAST, crawlDelayMs: 20 },
  { rule: { ...FAST, retry: false, limits: [{ limit: 8, per: 150 }] } },
  { rule: { ...FAST, adaptive: true, maxWait: 1_500, circuitBreaker: { timeout: 200 } } },
];

export const kindOf = (host: number) => KINDS[host % KINDS.length] as Kind;

/** The body of every 200 for `key`. One in sixteen outgrows a stream's buffer. */
export const bodyFor = (key: number) => `<${key}>`.repeat(key % 16 === 0 ? 20_000 : 20);

/** Failures, counted by rule, each with its first example. */
export class Faults {
  readonly found: Record<string, { count: number; example: string }> = {};

  add(rule: string, example: unknown): void {
    this.found[rule] ??= { count: 0, example: String(example) };
    this.found[rule].count++;
  }
}
