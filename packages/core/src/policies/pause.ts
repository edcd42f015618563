import type { Scope } from "../engine/state.js";
import type { Settings } from "../options/settings.js";
import type { ExtendEffect } from "../store/meters.js";
import type { BuiltInPolicy, Limit } from "./built-in.js";

/** A host that accepted a request this lately is limiting our rate, not refusing us. */
const ACCEPTED_LATELY_MS = 5_000;

/** `min(baseDelay * 2^step + random(jitter), maxDelay)`, with `draw` from 0 to 1. */
export function backoffMs(
  { baseDelay, jitter, maxDelay }: Settings["retry"],
  step: number,
  draw: number,
): number {
  return Math.min(baseDelay * 2 ** Math.min(step, 64) + draw * jitter, maxDelay);
}

/** A pause that a server caused. It stops one key. */
export function serverPause(key: string, forMs: number): ExtendEffect {
  return { kind: "extend", space: "pause", key, forMs };
}

/** A pause that the user asked for, of a host or a key. `maxHold` does not apply to it. */
export function userPause(name: string, forMs: number): ExtendEffect {
  return { kind: "extend", space: "user-pause", key: name, forMs };
}

/** `scopeKey` is `key`, with the credential if there is one. */
export function pauseMeters(scopeKey: string, key: string, host: string): Limit[] {
  const meters = [pauseMeter("pause", scopeKey, true), pauseMeter("user-pause", host, false)];
  if (key !== host) meters.push(pauseMeter("user-pause", key, false));
  return meters;
}

function pauseMeter(space: string, key: string, isHold: boolean): Limit {
  return { kind: "mark", space, key, spanMs: 0, reason: "pause", isHold };
}

function isOnlyLimitingRate(scope: Scope, now: number): boolean {
  return scope.unanswered > 0 || now - scope.lastAcceptedAt < ACCEPTED_LATELY_MS;
}

/** Stops everything that shares a key with a throttled request. */
export const pause: BuiltInPolicy = {
  bindsErrands: true,

  check: ({ scope, key, host }) => ({
    kind: "allow",
    meters: pauseMeters(scope.key, key, host.name),
  }),

  observe({ attempt, pausesBefore }, outcome, { now }) {
    const { scope, settings } = attempt;
    // One that was already in flight when the last pause began says nothing new.
    const isNews = pausesBefore === scope.pauses;
    if (!outcome.isThrottle) {
      if (isNews && outcome.isAccepted) scope.backoffStep = 0;
      return undefined;
    }
    if (outcome.namedWaitMs !== undefined) {
      outcome.pauseMs = outcome.namedWaitMs;
    } else if (isNews && !(settings.adaptive.isOn && isOnlyLimitingRate(scope, now))) {
      outcome.pauseMs = backoffMs(settings.retry, scope.backoffStep, Math.random());
    } else {
      return undefined;
    }
    if (isNews) scope.backoffStep++;
    return [attempt.pause(outcome.pauseMs, now)];
  },
};
