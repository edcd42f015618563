import { causesOf, printable } from "@yoink/core/internal";
import { findYoinkError } from "@yoink/fetch";
import { safeText } from "../terminal/text.js";
import type { Result } from "./line.js";

type Cause = Partial<AggregateError> & { code?: unknown; library?: string; reason?: string };

/** The innermost cause, as fetch itself says only "fetch failed". */
export function describeFailure(error: unknown): string {
  const cause = (causesOf(error).at(-1) ?? {}) as Cause;
  // Node tries each address of a host, and gathers their errors under an empty message.
  if (Array.isArray(cause.errors) && cause.errors.length > 0)
    return describeFailure(cause.errors[0]);
  // OpenSSL's message is a trace of its own source, but it gives the reason apart.
  const { code, library, reason } = cause;
  const message = library && reason ? `TLS: ${reason}` : (cause.message ?? "");
  const suffix = typeof code === "string" && !message.includes(code) ? ` (${code})` : "";
  return safeText(`${printable(message.trim())}${suffix}`.trim()) || "unknown failure";
}

/** Obeying a rule is a skip. All else that keeps a URL from an answer is an error. */
export function outcomeOfError(error: unknown): Pick<Result, "skipped" | "error" | "retryAt"> {
  const refusal = findYoinkError(error);
  if (refusal === undefined) return { error: describeFailure(error) };
  const { code, reason, retryAt, message } = refusal;
  if (code === "YOINK_DISALLOWED") return { skipped: "disallowed by robots.txt" };
  if (code !== "YOINK_DEFERRED") return { error: message, retryAt };
  if (reason === "robots") return { error: "robots.txt could not be read", retryAt };
  return { skipped: `deferred beyond maxHold (${reason})`, retryAt };
}
