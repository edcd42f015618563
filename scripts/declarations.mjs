// Declarations are emitted once for the whole repository, and each package then bundles its own.
// Bundling them straight from source would compile core again for every entry.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ROOT } from "./workspaces.mjs";

const TSCONFIG = join(ROOT, "tsconfig.json");
export const DECLARATIONS = join(ROOT, ".build/declarations");

/** Checks no types: `npm run typecheck` does. */
export function emitDeclarations() {
  rmSync(DECLARATIONS, { recursive: true, force: true });
  const tsc = createRequire(TSCONFIG).resolve("typescript/bin/tsc");
  const what = ["--noEmit", "false", "--noCheck", "--declaration", "--emitDeclarationOnly"];
  const where = ["--project", TSCONFIG, "--rootDir", ROOT, "--outDir", DECLARATIONS];
  execFileSync(process.execPath, [tsc, ...what, ...where], { stdio: "inherit" });
}

/** @param {string} module A source file from the repository's root, with no extension. */
export function declarationOf(module) {
  return join(DECLARATIONS, `${module}.d.ts`);
}

/**
 * The tsup options that bundle emitted declarations, and nothing else.
 *
 * @param {Record<string, string>} entry
 */
export function bundledDeclarations(entry) {
  const sources = JSON.parse(readFileSync(TSCONFIG, "utf8")).compilerOptions.paths;
  const paths = Object.fromEntries(
    Object.entries(sources).map(([name, [file]]) => [name, [declarationOf(file.slice(0, -3))]]),
  );
  return {
    entry,
    tsconfig: TSCONFIG,
    silent: true,
    dts: { only: true, compilerOptions: { paths } },
  };
}
