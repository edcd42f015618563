// Runs every example and `npm start`, one at a time. Each must end by itself, with exit code 0.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./workspaces.mjs";

const commands = readdirSync(join(ROOT, "examples"))
  .filter((name) => name.endsWith(".ts"))
  .map((name) => `node --import tsx examples/${name}`);

for (const command of [...commands, "npm start"]) {
  const [program, ...args] = command.split(" ");
  const options = { cwd: ROOT, encoding: "utf8", timeout: 180_000 };
  const { status, stdout, stderr, error } = spawnSync(program, args, options);
  console.log(`${status === 0 ? "pass" : "FAIL"}  ${command}`);
  if (status === 0) continue;
  console.error(stdout, stderr, error?.message ?? "");
  process.exitCode = 1;
}
