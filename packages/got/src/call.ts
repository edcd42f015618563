import { Stream } from "node:stream";
import { type AbortLike, AbortWatcher, type Call } from "@yoink/http/internal";
import type { BeforeRequestHook, Options, Request } from "got";
import { markAsOurs } from "./own-request.js";
import type { EncodedForm } from "./upload.js";

type Closable = Pick<Request, "destroyed" | "once" | "off">;

const signals = new AbortWatcher<GotCall>((calls) => {
  for (const call of calls) call.end();
});

/**
 * One use of got, across its redirects. It is also the signal for its waits, because a caller can
 * give up in three ways: an AbortSignal, destroying the stream, or got 14's `cancel()`.
 */
export class GotCall implements AbortLike {
  /** Set by the first hop. */
  shared: Call | undefined;
  /** got's object for this call, once it has shown itself. */
  request: Request | undefined;
  form: EncodedForm | undefined;
  /** The caller's, as of the current hop. */
  signal: AbortSignal | undefined;

  #stream: Closable | undefined;
  #ended = false;
  #listeners: Set<() => void> | undefined;
  #unwatch: (() => void) | undefined;

  get aborted(): boolean {
    return this.#ended || this.signal?.aborted === true || this.#stream?.destroyed === true;
  }

  // got reports its own error to the caller, who never sees this one.
  get reason(): unknown {
    return this.signal?.reason ?? new DOMException("The request was abandoned.", "AbortError");
  }

  addEventListener(_type: "abort", listener: () => void): void {
    this.#listeners ??= new Set();
    this.#listeners.add(listener);
    this.#unwatch ??= this.#watch();
  }

  removeEventListener(_type: "abort", listener: () => void): void {
    this.#listeners?.delete(listener);
    if (this.#listeners?.size !== 0) return;
    this.#unwatch?.();
    this.#unwatch = undefined;
  }

  end(): void {
    if (this.#ended) return;
    this.#ended = true;
    for (const listener of [...(this.#listeners ?? [])]) listener();
  }

  /** Ends this call when the promise or stream that got returned is cancelled or destroyed. */
  endWith(result: unknown): void {
    if (result instanceof Stream) {
      this.#stream = result as Request;
      return;
    }
    // Not `catch`: that would mark the promise as handled, and hide a failure nobody awaits.
    const promise = result as { cancel?: (reason?: string) => void } | undefined;
    const cancel = promise?.cancel;
    if (!promise || typeof cancel !== "function") return;
    Object.defineProperty(promise, "cancel", {
      value: (reason?: string) => {
        cancel.call(promise, reason);
        this.end();
      },
      configurable: true,
      writable: true,
    });
  }

  adopt(request: Request): void {
    this.request = request;
    this.#stream = request;
  }

  /** got turns a FormData into a one-shot stream before any hook sees it. */
  noteForm({ body, hooks }: Options): void {
    // The first use of this global loads all of fetch.
    if (typeof body !== "object" || !(body instanceof FormData)) return;
    const note = markAsOurs<BeforeRequestHook>((options) => {
      this.form ??= { fields: body, stream: options.body };
    });
    hooks.beforeRequest.unshift(note);
  }

  #watch(): () => void {
    const { signal } = this;
    const stream = this.#stream;
    const end = (): void => this.end();
    if (signal) signals.add(signal, this);
    stream?.once("close", end);
    return () => {
      if (signal) signals.delete(signal, this);
      stream?.off("close", end);
    };
  }
}
