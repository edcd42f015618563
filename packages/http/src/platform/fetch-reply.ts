import { BodyTap } from "../body-tap.js";
import { builtin } from "../builtins.js";
import type { Captured, Reply } from "../transport.js";

const ignore = (): void => {};
/** Some versions of Node cancel a body when its clone is collected, so clones live as long. */
const clones = new WeakMap<Response, Response>();

/** Only Node's own `finished` reports the end of a web stream without locking it. */
function finishedOfNode(): typeof import("node:stream").finished | undefined {
  const versions = globalThis.process?.versions;
  return versions?.bun || versions?.deno ? undefined : builtin("stream")?.finished;
}

/** A fetch `Response` as a reply. The caller gets that very object. */
export class FetchReply implements Reply<Response> {
  readonly native: Response;
  #tap: BodyTap | undefined = undefined;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined = undefined;
  #isCopying = false;
  #isAllCopied = false;

  constructor(response: Response) {
    this.native = response;
  }

  get status(): number {
    return this.native.status;
  }

  get statusText(): string {
    return this.native.statusText;
  }

  get headers(): Headers {
    return this.native.headers;
  }

  get isRedirected(): boolean {
    return this.native.redirected;
  }

  // Not awaited: cancelling one branch of a clone settles only when the other has too.
  discard(): void {
    this.#reader?.cancel().catch(ignore);
    this.native.body?.cancel?.().catch(ignore);
    this.#tap?.end(false);
  }

  capture(maxBytes: number): Promise<Captured> {
    this.#tap ??= new BodyTap(false);
    const captured = this.#tap.capture(maxBytes);
    if (!this.#isCopying) void this.#copy(this.#tap);
    return captured;
  }

  watch(onEnd: () => void): void {
    const { body } = this.native;
    const finished = finishedOfNode();
    if (!body || !finished || this.#isAllCopied) onEnd();
    else finished(body as never, () => onEnd());
  }

  isBeingRead(): boolean {
    return this.native.body?.locked === true;
  }

  /** Or a caller who cancels would wait for the clone, and the connection would stay open. */
  #stopWithCaller(tap: BodyTap): void {
    const { body } = this.native;
    const reader = this.#reader;
    const stop = (): void => {
      tap.end(false);
      reader?.cancel().catch(ignore);
    };
    // A turn later, by when the copy of a body that simply ended has caught up.
    if (body) finishedOfNode()?.(body as never, () => tap.wanted && setTimeout(stop));
  }

  /** Reads a clone while any capture wants more. A later capture starts on a new clone. */
  async #copy(tap: BodyTap): Promise<void> {
    this.#isCopying = true;
    try {
      const clone = this.native.clone();
      clones.set(clone, clones.get(this.native) ?? this.native);
      clones.set(this.native, clone);
      this.#reader = clone.body?.getReader();
      this.#stopWithCaller(tap);
      while (tap.wanted) {
        const chunk = (await this.#reader?.read())?.value;
        this.#isAllCopied = chunk === undefined;
        if (chunk === undefined) tap.end(true);
        else tap.push(chunk);
      }
    } catch {
      tap.end(false);
    }
    if (this.#isAllCopied) return;
    // An idle branch would buffer all that the caller goes on to read.
    this.#reader?.cancel().catch(ignore);
    this.#tap = undefined;
    this.#isCopying = false;
  }
}
