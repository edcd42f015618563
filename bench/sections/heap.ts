import { type Probe, withProbe } from "../harness/probe.js";
import { type Findings, table } from "../harness/report.js";
import { figure } from "../harness/rounds.js";
import { LIMITER_NAMES, type LimiterName, PEERS } from "../limiters.js";
import type { api } from "../probes/limiter.js";

const HOUR_MS = 3_600_000;
const REFILL_MS = 500;
const SETTLE_MS = 3_000;
/** What compiled code and the like come to, spread over the hosts. */
const FREED_BYTES = 5;

type Measure = (probe: Probe<typeof api>, count: number) => Promise<number>;

/** Memory does not suffer from a busy machine, so all are measured at once. */
async function ofEach(measure: Measure): Promise<Record<LimiterName, number>> {
  const entries = LIMITER_NAMES.map((name) =>
    withProbe("limiter", async (probe: Probe<typeof api>) => {
      await probe.call("load", name);
      return [name, await measure(probe, name === "bottleneck" ? 5_000 : 100_000)];
    }),
  );
  return Object.fromEntries(await Promise.all(entries));
}

export async function heap(): Promise<Findings> {
  const inDebt = await ofEach((probe, count) => probe.call("bytesPerHost", count, HOUR_MS, 0));
  const refilled = await ofEach((probe, count) =>
    probe.call("bytesPerHost", count, REFILL_MS, SETTLE_MS),
  );
  const waiter = await ofEach((probe, count) => probe.call("bytesPerWaiter", count));
  const rows = LIMITER_NAMES.map((name) => [
    name,
    ...[inDebt, refilled, waiter].map((bytes) => figure(Math.max(0, bytes[name]))),
  ]);
  const check = (measure: string, bytes: number, most: number) => ({
    measure,
    result: `${figure(Math.max(0, bytes))} B`,
    target: `≤ ${most} B`,
    passed: bytes <= most,
  });
  return {
    tables: [table(["Limiter", "B per host in debt", "B once refilled", "B per waiter"], rows)],
    checks: [
      check("Heap per host with debt, key aside", inDebt.yoink, 160),
      check("Heap per host once its bucket has refilled", refilled.yoink, FREED_BYTES),
      check("Heap per waiter", waiter.yoink, 280),
    ],
    packages: PEERS,
  };
}
