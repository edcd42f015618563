const SHARE_OF_SPAN = 0.1;
const MIN_TRAVEL_MS = 100;
/** Also the allowance for a request that may have to open a connection first. */
export const MAX_TRAVEL_MS = 1_000;

/**
 * A server counts a request when it arrives, some time between its release and its answer. So a
 * span is first charged from the latest likely arrival, then moved to the answer if that is
 * sooner. The allowance is capped so that slow answers cost little of the rate.
 */
export function maxTravelMs(spanMs: number): number {
  return Math.min(MAX_TRAVEL_MS, Math.max(MIN_TRAVEL_MS, spanMs * SHARE_OF_SPAN));
}
