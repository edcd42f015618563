import { type Probe, withProbes } from "../harness/probe.js";
import { type Check, type Findings, table } from "../harness/report.js";
import { figure, interleave, median, type Samples, spread } from "../harness/rounds.js";
import { LIMITER_NAMES, type LimiterName, PEERS } from "../limiters.js";
import type { api } from "../probes/limiter.js";

const ROUNDS = 3;
const STALL_MS = 500;

type Probes = Record<LimiterName, Probe<typeof api>>;
type Measure = (probe: Probe<typeof api>) => Promise<number>;

/** For what is nearly all sleep. */
async function sideBySide(probes: Probes, measure: Measure): Promise<Samples<LimiterName>> {
  const each = LIMITER_NAMES.map((name) => interleave([name], ROUNDS, () => measure(probes[name])));
  return Object.assign({}, ...(await Promise.all(each)));
}

const inTurn = (probes: Probes, measure: Measure) =>
  interleave(LIMITER_NAMES, ROUNDS, (name) => measure(probes[name]));

const rateCheck = (rate: number, { yoink }: Samples<LimiterName>): Check => ({
  measure: `Share of ${figure(rate)} a second achieved, burst 1`,
  result: spread(yoink),
  target: "≥ 0.97",
  passed: median(yoink) >= 0.97,
});

const clumpCheck = (rate: number, { yoink }: Samples<LimiterName>, below: number): Check => ({
  measure: `Clump after a stall at ${figure(rate)} a second`,
  result: spread(yoink, 1),
  target: `< ${below}`,
  passed: median(yoink) < below,
});

export function pacing(): Promise<Findings> {
  return withProbes("limiter", LIMITER_NAMES, async (probes: Probes) => {
    for (const name of LIMITER_NAMES) await probes[name].call("load", name);
    const slowClump = await sideBySide(probes, (p) => p.call("clumpAfterStall", 50, STALL_MS));
    const fastClump = await sideBySide(probes, (p) => p.call("clumpAfterStall", 2_000, STALL_MS));
    const at50 = await sideBySide(probes, (p) => p.call("shareOfRate", 50, 1_000));
    const at500 = await inTurn(probes, (p) => p.call("shareOfRate", 500, 400));
    const at2000 = await inTurn(probes, (p) => p.call("shareOfRate", 2_000, 400));
    const rows = LIMITER_NAMES.map((name) => [
      name,
      ...[at50, at500, at2000].map((samples) => spread(samples[name])),
      ...[slowClump, fastClump].map((samples) => figure(median(samples[name]), 1)),
    ]);
    const head = ["Limiter", "50/s", "500/s", "2,000/s", "Clump at 50/s", "Clump at 2,000/s"];
    return {
      tables: [table(head, rows)],
      checks: [
        rateCheck(50, at50),
        rateCheck(500, at500),
        rateCheck(2_000, at2000),
        // No whole release beyond the burst of 1 and, when fast, the 2 ms that may be made up.
        clumpCheck(50, slowClump, 2),
        clumpCheck(2_000, fastClump, 6),
      ],
      packages: PEERS,
    };
  });
}
