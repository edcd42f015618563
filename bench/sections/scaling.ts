import { type Probe, withProbe } from "../harness/probe.js";
import { type Check, type Findings, table } from "../harness/report.js";
import { figure, median, spread } from "../harness/rounds.js";
import type { api, Load, Subject } from "../probes/scaling.js";

const CASES: [Subject, Load, number][] = [
  ["RateLimiter", "hosts", 100_000],
  ["RateLimiter", "waiters", 100_000],
  ["RateLimiter", "aborts", 100_000],
  ["createEngine", "hosts", 100_000],
  ["createEngine", "waiters", 100_000],
  ["createEngine", "aborts", 100_000],
  ["createEngine", "host rules", 100],
];
const GROWTH = 10;

/** The first run only warms up. The large run stands between small ones. */
function measure(subject: Subject, load: Load, size: number) {
  return withProbe("scaling", async (probe: Probe<typeof api>) => {
    const run = (count: number) => probe.call("nanosecondsPerRequest", subject, load, count);
    await run(size);
    const small = [await run(size), await run(size)];
    const large = await run(GROWTH * size);
    return { small: [...small, await run(size)], large };
  });
}

export async function scaling(): Promise<Findings> {
  const rows: string[][] = [];
  const checks: Check[] = [];
  for (const [subject, load, size] of CASES) {
    const { small, large } = await measure(subject, load, size);
    const growth = small.map((nanoseconds) => large / nanoseconds);
    const name = `\`${subject}\`, ${figure(size)} to ${figure(GROWTH * size)} ${load}`;
    rows.push([name, figure(median(small)), figure(large)]);
    checks.push({
      measure: `Growth in time per request: ${name}`,
      result: spread(growth),
      target: "≤ 2",
      passed: median(growth) <= 2,
    });
  }
  return { tables: [table(["Load", "ns a request, small", "ns a request, large"], rows)], checks };
}
