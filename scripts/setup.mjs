// Lets `npm start` and `npm test` work on a fresh clone. Both run from source, so nothing is built.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

if (!existsSync(new URL("../node_modules/.package-lock.json", import.meta.url))) {
  console.log("Installing dependencies…");
  const options = { stdio: "inherit", shell: process.platform === "win32" };
  const { status } = spawnSync("npm", ["ci", "--ignore-scripts", "--include=dev"], options);
  process.exit(status ?? 1);
}
