import type { Captured } from "@yoink/http/internal";
import { ignore, isNodeStream, isWebStream } from "../config.js";

/** A response body that the caller has not been given yet. */
export interface Body {
  /** As `Incoming.capture`. */
  capture(maxBytes: number): Promise<Captured>;
  /** Lets it through to axios and the caller. */
  release(): void;
  /** Frees its connection. Never throws. */
  discard(): void;
  /** Learns what axios made of it, which for a stream is before `release` or `discard`. */
  settled?(data: unknown): void;
}

/** Ends a response's `data` if it is a stream. Until then axios listens to the caller's signal. */
export function dropStream(data: unknown): void {
  if (isNodeStream(data)) data.on("error", ignore).destroy?.();
  else if (isWebStream(data)) data.cancel().catch(ignore);
}
