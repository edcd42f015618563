import type { Attempt } from "../engine/attempt.js";
import type { Scope } from "../engine/state.js";
import type { Address, Effect } from "../store/meters.js";
import {
  allow,
  type BuiltInPolicy,
  type Facts,
  leaseMeter,
  type PolicyContext,
} from "./built-in.js";
import { Notes } from "./notes.js";

/** Failures are forgotten after this many timeouts without news, and no sooner than an hour. */
const KEEP_TIMEOUTS = 10;
const MIN_KEEP_MS = 3_600_000;

interface Circuit {
  failures: number;
  isTripped: boolean;
}

const isProbeLease = ({ space }: Address): boolean => space === "probe";

function openError(attempt: Attempt, waitMs: number | undefined): unknown {
  const message = `The circuit for ${attempt.host.name} is open after repeated failures.`;
  return attempt.error("YOINK_CIRCUIT_OPEN", message, "circuit", waitMs);
}

/** A tripped circuit is open until its mark passes, and then half-open: one lease, the probe. */
export function breaker(context: PolicyContext): BuiltInPolicy {
  const circuits = new Notes<Circuit>("circuit", "circuit");
  /** What this instance last announced, and when it expects the probe. */
  const seen = new WeakMap<Scope, { state: Facts["circuit"]; openUntil: number }>();

  function announce({ scope, host }: Attempt, state: Facts["circuit"], openUntil = 0): void {
    if ((seen.get(scope)?.state ?? "closed") !== state)
      context.events.emit("circuit", { host: host.name, state });
    if (state === "closed") seen.delete(scope);
    else seen.set(scope, { state, openUntil });
  }

  return {
    check(attempt) {
      const { scope, settings } = attempt;
      if (!circuits.get(scope)?.isTripped) return allow(circuits.guard(scope));
      const refusal = {
        reason: "circuit",
        ...(settings.circuitBreaker.whenOpen === "reject" && { reject: openError }),
      };
      return allow(
        circuits.guard(scope),
        { kind: "mark", space: "circuit-open", key: scope.key, spanMs: 0, ...refusal },
        { ...leaseMeter(context, attempt, "probe", scope.key, 1), lease: "answer", ...refusal },
      );
    },

    onRelease({ attempt, limits }) {
      // Another worker's probe may have closed it.
      announce(attempt, limits.some(isProbeLease) ? "half-open" : "closed");
    },

    observe({ attempt, limits }, outcome, { now }): Effect[] | undefined {
      const { scope } = attempt;
      const { threshold, timeout } = attempt.settings.circuitBreaker;
      const circuit = circuits.get(scope);
      const isProbe = limits.some(isProbeLease);
      // Once tripped, only the probe counts: the rest were sent before that.
      if (circuit?.isTripped && !isProbe) return undefined;

      if (!outcome.isOutage) {
        if (circuit === undefined || !outcome.isAccepted) return undefined;
        announce(attempt, "closed");
        return [circuits.delete(scope)];
      }
      const failures = (circuit?.failures ?? 0) + 1;
      const isTripped = isProbe || failures >= threshold;
      const note = circuits.set(
        scope,
        { failures, isTripped },
        Math.max(MIN_KEEP_MS, KEEP_TIMEOUTS * timeout),
      );
      if (!isTripped) return [note];
      announce(attempt, "open", now + timeout);
      return [note, { kind: "extend", space: "circuit-open", key: scope.key, forMs: timeout }];
    },

    describe(scope, _settings, facts, { now }) {
      if (!circuits.get(scope)?.isTripped) return;
      const openUntil = seen.get(scope)?.openUntil ?? Infinity;
      facts.circuit = now < openUntil ? "open" : "half-open";
      if (openUntil < Infinity) facts.minDrainMs = Math.max(facts.minDrainMs, openUntil - now);
    },
  };
}
