import { type Captured, FetchReply } from "@yoink/http/internal";
import type { Body } from "./body.js";

/** A fetch response that axios is still waiting for. */
export class HeldResponse implements Body {
  readonly #reply: FetchReply;
  readonly #resolve: (response: Response) => void;
  readonly #reject: (error: Error) => void;

  constructor(
    response: Response,
    signal: AbortSignal | null | undefined,
    resolve: (response: Response) => void,
    reject: (error: Error) => void,
  ) {
    this.#reply = new FetchReply(response, signal);
    this.#resolve = resolve;
    this.#reject = reject;
  }

  capture(maxBytes: number): Promise<Captured> {
    return this.#reply.capture(maxBytes);
  }

  release(): void {
    this.#resolve(this.#reply.native);
  }

  discard(): void {
    this.#reply.discard();
    // This makes axios clear its timer and let go of the caller's signal.
    this.#reject(new Error("The response was discarded."));
  }
}
