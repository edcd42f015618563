// Builds the package in the current folder from clean, or with --all the root and every workspace.
import { execFile } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { emitDeclarations } from "./declarations.mjs";
import { ROOT, workspaces } from "./workspaces.mjs";

const TSUP = createRequire(import.meta.url).resolve("tsup/dist/cli-default.js");

async function build(folder) {
  // tsup's own `clean` would race its builds.
  rmSync(join(folder, "dist"), { recursive: true, force: true });
  if (folder !== ROOT) copyFileSync(join(ROOT, "LICENSE"), join(folder, "LICENSE"));
  const config = join(ROOT, "tsup.config.ts");
  await promisify(execFile)(process.execPath, [TSUP, "--config", config], { cwd: folder });
  importGotAsModule(join(folder, "dist"));
}

/** got is only an ES module, which CommonJS declarations must say for TypeScript to accept them. */
function importGotAsModule(dist) {
  for (const name of readdirSync(dist, { recursive: true })) {
    if (!name.endsWith(".d.cts")) continue;
    const typeOnly = `import type $1 from 'got' with { 'resolution-mode': 'import' };`;
    const text = readFileSync(join(dist, name), "utf8");
    writeFileSync(join(dist, name), text.replace(/^import (\{.*\}) from 'got';/m, typeOnly));
  }
}

const folders = process.argv.includes("--all")
  ? [ROOT, ...workspaces().map(({ folder }) => folder)]
  : [process.cwd()];

emitDeclarations();
const pending = folders.values();
await Promise.all(
  Array.from({ length: availableParallelism() }, async () => {
    for (const folder of pending) await build(folder);
  }),
);
