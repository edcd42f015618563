import type { Settings } from "@yoink/core/internal";
import CachePolicy from "http-cache-semantics";
import type { Head } from "./entry.js";
import { type CacheRequest, directivesOf, hasDirective } from "./request.js";

const TOO_MANY_REQUESTS = 429;

/** An invalid Age counts as endless, so that the response is stale. */
function declaredAgeSeconds({ headers: { age = "0" } }: Head): number {
  const first = age.split(",")[0]?.trim() ?? "";
  return /^\d+$/.test(first) ? Number(first) : Infinity;
}

/** The Age header of a hit. */
export function ageHeaderOf(head: Head, wallNow: number): string {
  const seconds = declaredAgeSeconds(head) + Math.max(0, wallNow - head.receivedAt) / 1_000;
  return String(Math.min(Math.floor(seconds), 2 ** 31));
}

function givesLifetime({ headers }: Head): boolean {
  const cacheControl = headers["cache-control"];
  return (
    headers.expires !== undefined ||
    hasDirective(cacheControl, "max-age") ||
    hasDirective(cacheControl ?? headers.pragma, "no-cache")
  );
}

/** What http-cache-semantics is shown. Vary is left out, as it would keep the request's secrets. */
function viewOf({ headers, receivedAt }: Head, isForced: boolean): CachePolicy.Headers {
  // It takes must-revalidate for no-cache, and reads directives in lower case only.
  const directives = directivesOf(headers["cache-control"])
    .filter((directive) => directive !== "must-revalidate")
    .map((directive) => (directive.startsWith("no-cache") ? "no-cache" : directive))
    .map((directive) => (directive.startsWith("no-store") ? "no-store" : directive));
  if (isForced) directives.push("public");
  const { date = "", expires, pragma, "last-modified": lastModified } = headers;
  return {
    "cache-control": directives.join(", ") || undefined,
    date: Number.isNaN(Date.parse(date)) ? new Date(receivedAt).toUTCString() : date,
    expires,
    pragma,
    "last-modified": lastModified,
  };
}

/** HTTP's rules for a private cache at one instant, with `ttl` and `force` laid over them. */
export class Freshness extends CachePolicy {
  readonly #head: Head;
  readonly #heldSeconds: number;
  /** Set where `ttl` replaces the server's lifetime. */
  readonly #ttlSeconds: number | undefined;

  constructor(head: Head, { ttl, force }: Settings["cache"], wallNow: number) {
    const response = { status: head.status, headers: viewOf(head, force) };
    super({ headers: {} }, response, { shared: false });
    this.#head = head;
    // After the wall clock is set back, nobody knows how old it is.
    this.#heldSeconds = wallNow < head.receivedAt ? Infinity : (wallNow - head.receivedAt) / 1_000;
    this.#ttlSeconds = force || (ttl > 0 && !givesLifetime(head)) ? ttl / 1_000 : undefined;
  }

  override age(): number {
    return (
      this.#heldSeconds + (this.#ttlSeconds === undefined ? declaredAgeSeconds(this.#head) : 0)
    );
  }

  override maxAge(): number {
    return this.#ttlSeconds ?? super.maxAge();
  }

  override storable(): boolean {
    return !isFailure(this.#head.status) && !this.#head.vary.includes("*") && super.storable();
  }

  /** Whether it answers `request` without asking the server. */
  satisfies({ mode, headers }: CacheRequest): boolean {
    if (mode !== "default") return mode === "force-cache";
    const own = this.#head.headers["cache-control"];
    const isNeverStale = hasDirective(own, "must-revalidate") || hasDirective(own, "no-cache");
    if (isNeverStale && this.stale()) return false;
    const cacheControl = directivesOf(headers.get("cache-control")).join(", ");
    return this.satisfiesWithoutRevalidation({ headers: { "cache-control": cacheControl } });
  }
}

/** It says nothing of the resource, so it is neither stored nor replaces what is. */
export function isFailure(status: number): boolean {
  return status === TOO_MANY_REQUESTS || status >= 500;
}
