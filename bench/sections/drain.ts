import { type Probe, withProbe } from "../harness/probe.js";
import { type Findings, table } from "../harness/report.js";
import { interleave, median, spread } from "../harness/rounds.js";
import { LIMITER_NAMES, PEERS } from "../limiters.js";
import type { api } from "../probes/limiter.js";

const WAITERS = 100_000;
const LIMIT = 1_000;
const INTERVAL_MS = 10;
const IDEAL_MS = (WAITERS / LIMIT) * INTERVAL_MS;
const CUT_OFF_MS = 1_500;

// Bottleneck needs minutes for this many.
const takesPart = (name: string): boolean => name !== "bottleneck";

export async function drain(): Promise<Findings> {
  const entrants = LIMITER_NAMES.filter(takesPart);
  const samples = await interleave(entrants, 3, (name) =>
    withProbe("limiter", async (probe: Probe<typeof api>) => {
      await probe.call("load", name);
      return (await probe.call("drainMs", WAITERS, LIMIT, INTERVAL_MS, CUT_OFF_MS)) / IDEAL_MS;
    }),
  );
  const rows = entrants.map((name) => [name, spread(samples[name])]);
  return {
    tables: [table(["Limiter", "Time over the ideal"], rows)],
    checks: [
      {
        measure: "Draining 100,000 waiters, over the ideal time",
        result: spread(samples.yoink),
        target: "≤ 1.25",
        passed: median(samples.yoink) <= 1.25,
      },
    ],
    packages: PEERS.filter(takesPart),
  };
}
