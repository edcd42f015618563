import { defineConfig } from "vitest/config";

// Run by `npm run test:matrix`, which installs the project that YOINK_PROJECT names.
export default defineConfig({
  test: { include: ["test/runtimes/*.check.ts"], testTimeout: 120_000, hookTimeout: 600_000 },
});
