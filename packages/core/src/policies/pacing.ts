import type { Attempt } from "../engine/attempt.js";
import { type ErrorDetails, YoinkError } from "../errors.js";
import type { BucketMeter } from "../store/meters.js";
import { allow, type BuiltInPolicy, leaseMeter, type PolicyContext } from "./built-in.js";

/** Timers run about a millisecond late, which a faster bucket must make up to reach its rate. */
const CREDIT_ABOVE_RATE = 100;
const CREDIT_MS = 2;
/** Saves making a new record for each request to a bucket that refills at once. */
const LINGER_MS = 250;

export interface Bucket {
  readonly requestsPerSecond: number;
  readonly burstSize: number;
}

export function rateMeter(
  { requestsPerSecond, burstSize }: Bucket,
  key: string,
  cost: number,
  isBacklogged: boolean,
): BucketMeter & { reason: "rate" } {
  return {
    kind: "bucket",
    space: "rate",
    key,
    intervalMs: 1_000 / requestsPerSecond,
    burst: burstSize,
    cost,
    creditMs: isBacklogged && requestsPerSecond > CREDIT_ABOVE_RATE ? CREDIT_MS : 0,
    lingerMs: LINGER_MS,
    reason: "rate",
  };
}

export function costError(
  cost: number,
  option: string,
  capacity: number,
  details: ErrorDetails,
): YoinkError {
  return new YoinkError(
    "YOINK_CONFIG",
    `A request${details.host ? ` to ${details.host}` : ""} costs ${cost} but ${option} is ${capacity}, ` +
      `so it would wait forever. Raise ${option} or lower the cost.`,
    details,
  );
}

export const rate: BuiltInPolicy = {
  check(attempt) {
    const { settings, cost } = attempt;
    if (cost > settings.burstSize)
      throw costError(cost, "burstSize", settings.burstSize, attempt.details());
    return allow(rateMeter(settings, attempt.scope.key, cost, attempt.isBacklogged));
  },
};

/** The waits that are a request's own: `requestDelay`, and the backoff before a retry. */
export const ownDelay: BuiltInPolicy = {
  check({ arrivedAt, notBefore, settings }: Attempt, { now }) {
    const until = Math.max(notBefore, arrivedAt + settings.requestDelay);
    if (until <= now) return undefined;
    return {
      kind: "defer",
      until,
      reason: until === notBefore ? "backoff" : "request_delay",
      blocks: "request",
    };
  },
};

export function concurrency(context: PolicyContext): BuiltInPolicy {
  return {
    bindsErrands: true,
    check(attempt) {
      const { host, scope, settings } = attempt;
      const key = scope.credential ? `${host.name} ${scope.credential.id}` : host.name;
      const meter = leaseMeter(context, attempt, "slots", key, settings.maxConcurrencyPerHost);
      return allow({ ...meter, reason: "concurrency", lease: "end" });
    },
  };
}
