// Builds the package in the current folder from clean. tsup's own `clean` would race its two builds.
import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "tsup";

rmSync("dist", { recursive: true, force: true });
await build({ config: fileURLToPath(new URL("../tsup.config.ts", import.meta.url)) });
