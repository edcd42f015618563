import { defineConfig } from "vitest/config";

// No alias here: these checks see yoink only as it is installed.
export default defineConfig({
  test: {
    include: ["test/installed/*.check.ts"],
    globalSetup: ["test/installed/setup.ts"],
    testTimeout: 900_000,
    hookTimeout: 900_000,
    maxWorkers: 2,
  },
});
