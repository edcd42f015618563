import type { Attempt } from "../engine/attempt.js";
import { dateIn } from "../engine/attempt.js";
import type { Permit } from "../engine/permit.js";
import type { Scope } from "../engine/state.js";
import type { CapEffect } from "../store/meters.js";
import {
  type BuiltInPolicy,
  type Deferral,
  type Limit,
  leaseMeter,
  type PolicyContext,
} from "./built-in.js";

/** For a quota that names no reset: how long to wait when it is spent, before trying one request. */
const UNKNOWN_RESET_MS = 1_000;
/** After its reset, the last count still bounds what is in flight until an answer brings a new one. */
const KEEP_AFTER_RESET_MS = 60_000;
/** Most servers round a reset up to a whole second. */
const RESET_ROUNDING_MS = 1_000;
/** A quota is unknown until the first answer, so a large burst lets a few go ahead to find out. */
const SCOUTS = 10;
const SCOUT_WAIT_MS = 250;
/** What is left to other users of the quota: twice their last gulp, fading, and at most a quarter. */
const RESERVE = { gulps: 2, fade: 0.9, maxShare: 0.25 };

interface Quota {
  limit: number | undefined;
  remaining: number;
  resetAt: number;
  /** When `remaining` was read. */
  readAt: number;
  /** Our requests that were unanswered then, and `scope.released` then. */
  unansweredThen: number;
  releasedThen: number;
  reserve: number;
  hasWarned: boolean;
}

function cap(permit: Permit, limit: number, resetMs: number, keepMs: number): CapEffect {
  const { key } = permit.attempt.scope;
  const asOf = permit.storeTime;
  return {
    kind: "cap",
    space: "quota",
    key,
    limit,
    resetMs,
    keepMs,
    asOf,
    roundingMs: RESET_ROUNDING_MS,
  };
}

function awaitScouts(
  { scope, needsSlot }: Attempt,
  limit: number,
  now: number,
): Deferral | undefined {
  const until = scope.coldSince + SCOUT_WAIT_MS;
  if (until <= now || scope.unanswered < Math.min(SCOUTS, limit) || !needsSlot) return undefined;
  return { kind: "defer", until, reason: "quota", blocks: "host" };
}

/**
 * Paces by quota headers. Requests in flight are leases in a log, and the last count that the
 * server gave caps that log, so what may leave is always the count less what it cannot include.
 */
export function quota(context: PolicyContext, usesScouts: boolean): BuiltInPolicy {
  const quotas = new WeakMap<Scope, Quota>();

  function read(
    permit: Permit,
    remaining: number,
    limit: number | undefined,
    resetMs: number,
    now: number,
  ): Quota {
    const { scope } = permit.attempt;
    const last = quotas.get(scope);
    const isRefilled = last !== undefined && remaining > last.remaining;
    // Answers come out of order: only a request sent after the last reading can show a refill.
    if (isRefilled && permit.releasedAt < last.readAt) return last;

    const ours = last ? last.unansweredThen + scope.released - last.releasedThen : 0;
    const gulp = last && now < last.resetAt ? last.remaining - remaining - ours : 0;
    const reserve = Math.max(RESERVE.gulps * gulp, RESERVE.fade * (last?.reserve ?? 0));
    const isLow = remaining < permit.attempt.settings.quota.lowAt;
    const isNewWindow = isRefilled && (!isLow || now + RESET_ROUNDING_MS >= last.resetAt);
    const next = {
      limit,
      remaining,
      resetAt: now + resetMs,
      readAt: now,
      unansweredThen: scope.unanswered,
      releasedThen: scope.released,
      reserve: Math.min(reserve, RESERVE.maxShare * (limit ?? last?.remaining ?? 0)),
      hasWarned: last?.hasWarned === true && !isNewWindow && now < last.resetAt + RESET_ROUNDING_MS,
    };
    quotas.set(scope, next);
    return next;
  }

  /** After an attempt that brought no count. */
  function withoutCount(permit: Permit, hasAnswer: boolean, now: number): CapEffect[] | undefined {
    const known = quotas.get(permit.attempt.scope);
    if (known === undefined) return undefined;
    if (known.resetAt <= now && hasAnswer) {
      quotas.delete(permit.attempt.scope);
      return [cap(permit, 0, 0, 0)];
    }
    if (hasAnswer || known.resetAt <= now) return undefined;
    // It may have been counted, and its lease is about to end.
    known.remaining = Math.max(0, known.remaining - 1);
    const resetMs = known.resetAt - now;
    return [cap(permit, usable(known), resetMs, resetMs + KEEP_AFTER_RESET_MS)];
  }

  return {
    check(attempt, { now }) {
      const { scope, isOpaque } = attempt;
      const wait =
        usesScouts && scope.coldSince + SCOUT_WAIT_MS > now
          ? awaitScouts(attempt, quotas.get(scope)?.limit ?? Infinity, now)
          : undefined;
      if (wait) return wait;
      const { spanMs, grainMs } = leaseMeter(context, attempt, "quota", scope.key, Infinity);
      const meter: Limit = {
        kind: "log",
        space: "quota",
        key: scope.key,
        limit: Infinity,
        cost: 1,
        // Opaque work never reports a count, so it obeys the cap without holding a place.
        spanMs: isOpaque ? 0 : spanMs,
        grainMs,
        reason: "quota",
        isHold: true,
        lease: "answer",
      };
      return { kind: "allow", meters: [meter] };
    },

    observe(permit, outcome, time) {
      const { remaining, limit, resetMs: namedResetMs, waitMs } = outcome.rateLimit;
      if (permit.attempt.isOpaque) return undefined;
      if (remaining === undefined)
        return withoutCount(permit, outcome.status !== undefined, time.now);

      const resetMs = (remaining < 1 ? waitMs : undefined) ?? namedResetMs ?? UNKNOWN_RESET_MS;
      const known = read(permit, remaining, limit, resetMs, time.now);
      if (known.remaining < permit.attempt.settings.quota.lowAt && !known.hasWarned) {
        known.hasWarned = true;
        const resetAt = namedResetMs === undefined ? undefined : dateIn(namedResetMs, time.wallNow);
        context.events.emit("lowQuota", {
          host: permit.attempt.host.name,
          remaining,
          limit,
          resetAt,
        });
      }
      return [
        cap(
          permit,
          usable({ remaining, reserve: known.reserve }),
          resetMs,
          resetMs + KEEP_AFTER_RESET_MS,
        ),
      ];
    },

    describe(scope, _settings, facts, { now }) {
      const known = quotas.get(scope);
      if (known === undefined || known.resetAt <= now) return;
      facts.quotaRemaining = known.remaining;
      if (facts.queued > known.remaining) {
        const afterResetMs = (1_000 * (facts.queued - known.remaining - 1)) / facts.rate;
        facts.minDrainMs = Math.max(facts.minDrainMs, known.resetAt - now + afterResetMs);
      }
    },
  };
}

function usable({ remaining, reserve }: Pick<Quota, "remaining" | "reserve">): number {
  return Math.max(0, Math.floor(remaining - Math.floor(reserve)));
}
