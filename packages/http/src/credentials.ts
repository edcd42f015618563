import { type Attempt, type Engine, formatDuration } from "@yoink/core/internal";

const UNAUTHORIZED = 401;
const ASIDE_MS = 3_600_000;

/** Sets aside a key that was refused. Returns whether it was, and another key is left to try. */
export function reportCredential(
  engine: Engine,
  attempt: Attempt,
  status: number | undefined,
): boolean {
  const { credential } = attempt.scope;
  if (credential === undefined || status === undefined) return false;
  if (status !== UNAUTHORIZED) {
    if (status < 300) credential.asideUntil = -Infinity;
    return false;
  }
  const now = engine.clock.now();
  const { name } = attempt.host;
  if (credential.asideUntil <= now) {
    const key = `Key ${credential.position} of ${attempt.scopes.length} for ${name}`;
    engine.events.warn(`${key} got a 401, and is set aside for ${formatDuration(ASIDE_MS)}.`, name);
  }
  credential.asideUntil = now + ASIDE_MS;
  return attempt.scopes.some((scope) => (scope.credential?.asideUntil ?? Infinity) <= now);
}
