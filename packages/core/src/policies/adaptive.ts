import type { Scope } from "../engine/state.js";
import { allow, type BuiltInPolicy, type PolicyContext } from "./built-in.js";
import { Notes } from "./notes.js";
import { rateMeter } from "./pacing.js";

const CUT = 0.75;
const CLIMB = 1.05;
const SUCCESSES_PER_CLIMB = 20;
const KEEP_MS = 3_600_000;

/** Lowers the rate at each new throttle, and raises it slowly while requests succeed. */
export function adaptive(context: PolicyContext): BuiltInPolicy {
  const rates = new Notes<number>("learned", "rate");
  const runs = new WeakMap<Scope, { cutAt: number; successes: number }>();

  return {
    check({ scope, cost, isBacklogged }) {
      const requestsPerSecond = rates.get(scope);
      if (requestsPerSecond === undefined) return allow(rates.guard(scope));
      const meter = rateMeter(
        { requestsPerSecond, burstSize: Math.max(1, cost) },
        scope.key,
        cost,
        isBacklogged,
      );
      return allow(rates.guard(scope), { ...meter, space: "learned-rate" });
    },

    observe({ attempt: { scope, settings, host }, releasedAt }, outcome, { now }) {
      const previous = rates.get(scope) ?? settings.requestsPerSecond;
      const run = runs.get(scope);
      let rate = previous;
      if (outcome.isThrottle && releasedAt >= (run?.cutAt ?? -Infinity)) {
        runs.set(scope, { cutAt: now, successes: 0 });
        rate = previous * CUT;
      } else if (run && outcome.isSuccess && ++run.successes % SUCCESSES_PER_CLIMB === 0) {
        rate = Math.min(previous * CLIMB, settings.requestsPerSecond);
      }
      if (rate === previous) return undefined;
      context.events.emit("rateChange", { host: host.name, rate, previous });
      return [
        rate < settings.requestsPerSecond ? rates.set(scope, rate, KEEP_MS) : rates.delete(scope),
      ];
    },

    describe(scope, _settings, facts) {
      facts.rate = Math.min(facts.rate, rates.get(scope) ?? Infinity);
    },
  };
}
