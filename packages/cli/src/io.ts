import type { Readable, Writable } from "node:stream";

export type Screen = Writable & { isTTY?: boolean; columns?: number; rows?: number };

/** What the command has of its process. */
export interface Io {
  /** A function, as merely touching stdin opens it. */
  stdin(): Readable;
  readonly stdout: Screen;
  readonly stderr: Screen;
  readonly env: Record<string, string | undefined>;
  /** Aborted by Ctrl-C. */
  readonly signal: AbortSignal;
}

export const EXIT = { ran: 0, failed: 1, mistake: 2 } as const;

/** A mistake in how the command was called, found before any request is sent. */
export class UsageError extends Error {}

/** Resolves once all that was written has been handed on, or has failed. */
export function flushed(stream: Writable): Promise<void> {
  return new Promise((resolve) => {
    if (stream.writable) stream.write("", () => resolve());
    else resolve();
  });
}
