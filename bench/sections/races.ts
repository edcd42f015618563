import type { Findings } from "../harness/report.js";
import { formatOutcomes, runOutcomes } from "../outcomes.js";

export async function outcomes(): Promise<Findings> {
  const rows = await runOutcomes();
  const judged = rows.filter(({ passed }) => passed !== undefined);
  const met = judged.filter(({ passed }) => passed).length;
  return {
    tables: [formatOutcomes(rows)],
    checks: [
      {
        measure: "Outcome races that meet their target",
        result: `${met} of ${judged.length}`,
        target: "all",
        passed: met === judged.length,
      },
    ],
    packages: [
      "axios",
      "axios-rate-limit",
      "axios-retry",
      "bottleneck",
      "got",
      "p-queue",
      "undici",
    ],
  };
}
