// Projects outside the checkout, with yoink installed as a user would install it.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { manifestOf, ROOT } from "../../scripts/workspaces.mjs";

/** By package name. */
export type Tarballs = Record<string, string>;

/** `npm run` passes this checkout's own settings down, such as where its root is. */
export const cleanEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_(local_)?prefix)|VITEST|NODE_PATH)/.test(name),
  ),
);

/** Resolves with stdout. Rejects with all that was printed unless the exit code is 0. */
export async function run(cwd: string, program: string, args: string[], env = {}): Promise<string> {
  const options = { cwd, env: { ...cleanEnv, ...env }, maxBuffer: 2 ** 26, timeout: 900_000 };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

export function scratchFolder(): string {
  return mkdtempSync(join(tmpdir(), "yoink-"));
}

/** Builds and packs the root and every workspace. */
export async function packAll(folder: string): Promise<Tarballs> {
  await run(ROOT, process.execPath, ["scripts/build.mjs", "--all"]);
  const which = ["--workspaces", "--include-workspace-root", "--ignore-scripts"];
  const json = await run(ROOT, "npm", ["pack", "--json", "--pack-destination", folder, ...which]);
  const packed = Object.values<{ name: string; filename: string }>(JSON.parse(json));
  return Object.fromEntries(packed.map(({ name, filename }) => [name, join(folder, filename)]));
}

export function scoped(tarballs: Tarballs): string[] {
  return Object.entries(tarballs).flatMap(([name, file]) => (name === "yoink" ? [] : file));
}

/** At the versions that this repository develops against. */
export function pinned(...names: string[]): string[] {
  return names.map((name) => `${name}@${manifestOf(ROOT).devDependencies[name]}`);
}

export async function createProject(folder: string, packages: string[]): Promise<string> {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, type: "module" }));
  await run(folder, "npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", ...packages]);
  return folder;
}

/** Copies files and folders of the repository to the same places under `folder`. */
export function copyInto(folder: string, paths: string[]): void {
  for (const path of paths) cpSync(join(ROOT, path), join(folder, path), { recursive: true });
}
