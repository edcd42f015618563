import { rmSync } from "node:fs";
import type { TestProject } from "vitest/node";
import { packAll, scratchFolder } from "./project.js";

export default async function setup({ provide }: TestProject) {
  const scratch = scratchFolder();
  provide("scratch", scratch);
  provide("tarballs", await packAll(scratch));
  return () => rmSync(scratch, { recursive: true, force: true });
}
