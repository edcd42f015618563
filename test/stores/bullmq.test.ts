import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { redisProgram } from "./support/places.js";

const EXAMPLE = fileURLToPath(new URL("../../examples/bullmq.ts", import.meta.url));

test.skipIf(!redisProgram.path)(
  redisProgram.title("the BullMQ example delays deferred jobs without using up an attempt"),
  async () => {
    const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", EXAMPLE]);

    expect(stdout).toContain("18 of 18 pages by 3 workers, 1 refused");
    expect(stdout).toContain("most attempts used by a job: 1");
    // One for the 429 itself, and more for YOINK_DEFERRED.
    expect(Number(/jobs delayed: (\d+)/.exec(stdout)[1])).toBeGreaterThan(1);
  },
  60_000,
);
