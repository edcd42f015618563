import { existsSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/workspaces.mjs";
import { run } from "../installed/project.js";

const TOOLS = process.env.YOINK_TOOLS ?? join(ROOT, ".tools");

/** The path of `node22`, `bun` or `deno`, say, fetched from conda-forge on first use. */
export async function runtimePath(name: string): Promise<string> {
  const [, program, major] = /^(\D+)(\d*)$/.exec(name);
  const prefix = join(TOOLS, name);
  const path = join(prefix, "bin", program);
  if (existsSync(path)) return path;
  if (program === "node" && process.versions.node.startsWith(`${major}.`)) return process.execPath;

  const where = ["--root-prefix", join(TOOLS, "mamba"), "--prefix", prefix];
  const what = [
    "--override-channels",
    "--channel",
    "conda-forge",
    major ? `nodejs=${major}` : name,
  ];
  await run(ROOT, "micromamba", ["create", "--yes", ...where, ...what]).catch((cause) => {
    throw new Error(`micromamba could not fetch ${name}. Install it as ${path}.`, { cause });
  });
  return path;
}
