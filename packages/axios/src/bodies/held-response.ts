import type { Captured } from "@yoink/http/internal";
import { ignore } from "../config.js";
import type { Body } from "./body.js";
import { WebCopy } from "./web-copy.js";

// On some Node versions, collecting a clone cancels the body of the response it was made from.
const clones = new WeakMap<object, Response>();

/** A fetch response that axios is still waiting for. */
export class HeldResponse implements Body {
  readonly #response: Response;
  readonly #resolve: (response: Response) => void;
  readonly #reject: (error: Error) => void;
  #copy: WebCopy | undefined;

  constructor(
    response: Response,
    resolve: (response: Response) => void,
    reject: (error: Error) => void,
  ) {
    this.#response = response;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  capture(maxBytes: number): Promise<Captured> {
    if (!this.#copy) {
      const clone = this.#response.clone();
      clones.set(this.#response.body ?? this.#response, clone);
      this.#copy = new WebCopy(clone.body);
    }
    return this.#copy.capture(maxBytes);
  }

  release(): void {
    this.#copy?.close();
    this.#resolve(this.#response);
  }

  discard(): void {
    this.#copy?.abandon();
    this.#response.body?.cancel?.().catch(ignore);
    // This makes axios clear its timer and let go of the caller's signal.
    this.#reject(new Error("The response was discarded."));
  }
}
