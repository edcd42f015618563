import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../scripts/workspaces.mjs";

const PAGE = join(ROOT, "docs/benchmarks.md");

export interface Check {
  measure: string;
  result: string;
  target: string;
  passed: boolean;
}

export interface Findings {
  /** Markdown. */
  tables: string[];
  checks: Check[];
  /** Those whose versions matter to the figures. */
  packages?: readonly string[];
}

export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = [head, head.map(() => "---"), ...rows];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function checksTable(checks: readonly Check[]): string {
  const rows = checks.map(({ measure, result, target, passed }) => [
    measure,
    result,
    target,
    passed ? "pass" : "**MISS**",
  ]);
  return table(["Measure", "yoink", "Target", "Verdict"], rows);
}

function versionOf(name: string): string {
  const manifest = readFileSync(join(ROOT, "node_modules", name, "package.json"), "utf8");
  return `${name} ${JSON.parse(manifest).version}`;
}

export function render(section: string, { tables, checks, packages = [] }: Findings): string {
  const gibibytes = Math.round(totalmem() / 2 ** 30);
  const machine = `${availableParallelism()} cores of ${cpus()[0].model.trim()}, ${gibibytes} GiB`;
  const versions = [`Node ${process.versions.node}`, ...packages.map(versionOf)].join(", ");
  const origin = `\`npm run bench -- ${section}\` on ${machine}, ${process.platform}. ${versions}.`;
  return [...tables, ...(checks.length > 0 ? [checksTable(checks)] : []), origin].join("\n\n");
}

/** Replaces what stands between a section's markers in docs/benchmarks.md. */
export function writeToPage(section: string, markdown: string): void {
  const page = readFileSync(PAGE, "utf8");
  const [open, close] = [`<!-- bench:${section} -->`, `<!-- /bench:${section} -->`];
  const [from, to] = [page.indexOf(open), page.indexOf(close)];
  if (from < 0 || to < from) throw new Error(`${PAGE} needs the markers ${open} and ${close}.`);
  writeFileSync(PAGE, `${page.slice(0, from)}${open}\n\n${markdown}\n\n${page.slice(to)}`);
}
