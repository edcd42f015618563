import { serve } from "../harness/inside.js";
import { measureThroughput } from "../redis-throughput.js";

export const api = serve({ measure: measureThroughput });
