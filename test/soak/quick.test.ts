import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const PROGRAM = fileURLToPath(new URL("run.ts", import.meta.url));

test("a short soak breaks no limit and leaves nothing behind", { timeout: 200_000 }, async () => {
  const flags = ["--requests", "600", "--hosts", "42", "--minutes", "3"];
  const node = ["--expose-gc", "--import", "tsx", PROGRAM, ...flags];

  const { stdout } = await promisify(execFile)(process.execPath, node).catch((error) =>
    expect.fail(error.stdout + error.stderr),
  );

  const { faults, outcomes, retried } = JSON.parse(stdout);
  expect(faults).toEqual({});
  expect(outcomes[200]).toBeGreaterThan(0);
  expect(outcomes.aborted).toBeGreaterThan(0);
  expect(retried).toBeGreaterThan(0);
});
