import { type Attempt, dateIn } from "../engine/attempt.js";
import type { Permit } from "../engine/permit.js";
import type { Scope } from "../engine/state.js";
import type { CapEffect } from "../store/meters.js";
import {
  allow,
  type BuiltInPolicy,
  type Deferral,
  leaseMeter,
  type PolicyContext,
} from "./built-in.js";
import { QuotaWatch, RESET_ROUNDING_MS, type Reading } from "./quota-watch.js";

/** For a quota that names no reset: how long to wait when it is spent, before trying one request. */
const UNKNOWN_RESET_MS = 1_000;
/** After its reset, the last count still bounds what is in flight until an answer brings a new one. */
const KEEP_AFTER_RESET_MS = 60_000;
/** A quota is unknown until the first answer, so a large burst lets a few go ahead to find out. */
const SCOUTS = 10;
const SCOUT_WAIT_MS = 250;
/** The most of a quota that is left to others. Workers on our store look like others, but need none. */
const RESERVE_SHARE = { alone: 0.25, withWorkers: 0.05 };

function cap({ attempt, storeTime }: Permit, limit: number, resetMs: number): CapEffect {
  return {
    kind: "cap",
    space: "quota",
    key: attempt.scope.key,
    limit,
    resetMs,
    keepMs: resetMs + KEEP_AFTER_RESET_MS,
    asOf: storeTime,
    roundingMs: RESET_ROUNDING_MS,
  };
}

/**
 * Paces by quota headers. Requests in flight are leases in a log, and the last count that the
 * server gave caps that log, so what may leave is always the count less what it cannot include.
 */
export function quota(context: PolicyContext, usesScouts: boolean): BuiltInPolicy {
  const watches = new WeakMap<Scope, QuotaWatch>();
  const reserveShare = context.store.isShared ? RESERVE_SHARE.withWorkers : RESERVE_SHARE.alone;

  function awaitScouts({ scope, needsSlot }: Attempt, now: number): Deferral | undefined {
    const until = scope.coldSince + SCOUT_WAIT_MS;
    if (until <= now || !usesScouts || !needsSlot) return undefined;
    const scouts = Math.min(SCOUTS, watches.get(scope)?.latest.limit ?? Infinity);
    if (scope.unanswered < scouts) return undefined;
    return { kind: "defer", until, reason: "quota", blocks: "host" };
  }

  function withoutCount(permit: Permit, hasAnswer: boolean, now: number): CapEffect[] | undefined {
    const watch = watches.get(permit.attempt.scope);
    if (watch === undefined) return undefined;
    const resetMs = watch.latest.resetAt - now;
    if (resetMs > 0 && !hasAnswer) {
      watch.debit();
      return [cap(permit, watch.usable(watch.latest.remaining), resetMs)];
    }
    if (resetMs > 0 || !hasAnswer) return undefined;
    // The server has stopped counting.
    watches.delete(permit.attempt.scope);
    return [{ ...cap(permit, 0, 0), keepMs: 0 }];
  }

  return {
    check(attempt, { now }) {
      const wait = awaitScouts(attempt, now);
      if (wait) return wait;
      const { key } = attempt.scope;
      const { spanMs, grainMs } = leaseMeter(context, attempt, "quota", key, Infinity);
      return allow({
        kind: "log",
        space: "quota",
        key,
        limit: Infinity,
        cost: 1,
        // Opaque work never reports a count, so it obeys the cap without holding a place.
        spanMs: attempt.isOpaque ? 0 : spanMs,
        grainMs,
        reason: "quota",
        isHold: true,
        lease: "answer",
      });
    },

    observe(permit, outcome, { now, wallNow }) {
      const { scope, host, settings, isOpaque } = permit.attempt;
      const { remaining, limit, resetMs: namedResetMs, waitMs } = outcome.rateLimit;
      if (isOpaque) return undefined;
      if (remaining === undefined) return withoutCount(permit, outcome.status !== undefined, now);

      const resetMs = (remaining < 1 ? waitMs : undefined) ?? namedResetMs ?? UNKNOWN_RESET_MS;
      const reading: Reading = {
        limit,
        remaining,
        resetAt: now + resetMs,
        askedAt: permit.releasedAt,
        readAt: now,
        released: scope.released,
        unanswered: scope.unanswered,
      };
      let watch = watches.get(scope);
      const isLatest = watch?.note(reading) ?? true;
      if (watch === undefined) {
        watch = new QuotaWatch(reading, reserveShare);
        watches.set(scope, watch);
      }
      if (isLatest && remaining < settings.quota.lowAt && watch.claimWarning()) {
        const resetAt = namedResetMs === undefined ? undefined : dateIn(namedResetMs, wallNow);
        context.events.emit("lowQuota", { host: host.name, remaining, limit, resetAt });
      }
      // Even when overtaken: the store lets it lower the cap, but not raise it.
      return [cap(permit, watch.usable(remaining), resetMs)];
    },

    describe(scope, _settings, facts, { now }) {
      const known = watches.get(scope)?.latest;
      if (known === undefined || known.resetAt <= now) return;
      facts.quotaRemaining = known.remaining;
      if (facts.queued > known.remaining) {
        const afterResetMs = (1_000 * (facts.queued - known.remaining - 1)) / facts.rate;
        facts.minDrainMs = Math.max(facts.minDrainMs, known.resetAt - now + afterResetMs);
      }
    },
  };
}
