// For yoink's own packages, which are released together. Nothing here is a public promise.
export { type AbortLike, AbortWatcher } from "./abort.js";
export { isTransientNetworkError } from "./classify.js";
export { systemClock } from "./clock.js";
export { digest, randomId } from "./digest.js";
export { Attempt, type AttemptOptions, type RequestSource } from "./engine/attempt.js";
export { type Controls, controlsOf, sourceOf } from "./engine/controls.js";
export { Engine } from "./engine/engine.js";
export { messageOf } from "./engine/events.js";
export { explain } from "./engine/explain.js";
export { type Judgement, type Outcome, outcomeOf, type Result } from "./engine/outcome.js";
export type { Permit } from "./engine/permit.js";
export { causesOf } from "./errors.js";
export {
  type HeaderRecord,
  type HeaderSource,
  isHeaders,
  readHeader,
  toHeaders,
} from "./headers/source.js";
export { hostOf, isHttp, parseUrl } from "./host.js";
export {
  complain,
  formatPath,
  type OptionError,
  type Path,
  show,
  suggest,
} from "./options/complaint.js";
export { formatDuration, parseDuration } from "./options/duration.js";
export { POLICY_KINDS } from "./options/policy-entries.js";
export type { Credential } from "./options/pools.js";
export * as readers from "./options/readers.js";
export { type Parsed, type Terms, termsReader, yoinkOptions } from "./options/schema.js";
export { DEFAULT_BUCKET, type Settings } from "./options/settings.js";
export type { HostOptions, YoinkOptions } from "./options/types.js";
export { maxTravelMs } from "./policies/arrival.js";
export {
  allow,
  type BuiltInPolicy,
  type BuiltInVerdict,
  type Limit,
  leaseMeter,
} from "./policies/built-in.js";
export { parseNote } from "./policies/notes.js";
export { backoffMs } from "./policies/pause.js";
export { Recent } from "./recent.js";
export { isRetryable, retryDelayMs } from "./retry.js";
export {
  applyEffects,
  expiresAt,
  type Records,
  type StoredRecord,
  takeClaims,
} from "./store/ledger.js";
export * from "./store/link.js";
export { MemoryBackend } from "./store/memory.js";
export * from "./store/meters.js";
export { type OnUnavailable, onUnavailable } from "./store/on-unavailable.js";
export { SharedBackend } from "./store/shared.js";
export { type Backend, defineStore, type StoreContext } from "./store/store.js";
export { printable, publicUrl } from "./text.js";
