import { BodyTap } from "../body-tap.js";
import { builtin } from "../builtins.js";
import type { Captured, Reply } from "../transport.js";

const ignore = (): void => {};
/** Some versions of Node cancel a body when its clone is collected, so clones live as long. */
const clones = new WeakMap<Response, Response>();

const REPORTS_END = Symbol.for("nodejs.webstream.isClosedPromise");

/**
 * Calls back when a body ends, without locking it, or returns false where nothing can. Only
 * `finished` can, and only for Node's streams and for the web streams of Node and Deno.
 */
function onBodyEnd(body: object | null, callback: () => void): boolean {
  const stream = body && (REPORTS_END in body || "pipe" in body) ? builtin("stream") : undefined;
  stream?.finished(body as never, () => callback());
  return stream !== undefined;
}

/** A fetch `Response` as a reply. The caller gets that very object. */
export class FetchReply implements Reply<Response> {
  readonly native: Response;
  readonly #signal: AbortSignal | null | undefined;
  #tap: BodyTap | undefined = undefined;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined = undefined;
  #isCopying = false;
  #isAllCopied = false;

  /** `signal` is the one that fetch was given. */
  constructor(response: Response, signal?: AbortSignal | null) {
    this.#signal = signal;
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
    if (this.#isAllCopied || !onBodyEnd(this.native.body, onEnd)) onEnd();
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
    onBodyEnd(body, () => tap.wanted && setTimeout(stop));
  }

  /**
   * On an abort, Node's fetch fails the body and then cancels it. A clone delays the failure, so the
   * cancelling would come first, and the caller would read an empty body as if it were whole.
   */
  #keepAbortAnError(): void {
    const { body } = this.native;
    const signal = this.#signal;
    if (!body?.cancel || !signal) return;
    const cancel = body.cancel.bind(body);
    const value = (reason: unknown): Promise<void> =>
      signal.aborted && reason === signal.reason ? Promise.resolve() : cancel(reason);
    Object.defineProperty(body, "cancel", { value, configurable: true, writable: true });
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
      this.#keepAbortAnError();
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
