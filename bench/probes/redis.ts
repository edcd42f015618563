import { serve } from "../harness/inside.js";

export const api = serve({
  // In a chunk of its own, or it would take itself for the main module.
  measure: async () => (await import("../redis-throughput.js")).measureThroughput(),
});
