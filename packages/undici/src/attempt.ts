import type { Duplex } from "node:stream";
import type { Caller, Source } from "./caller.js";
import type {
  Controller,
  Dispatch,
  DispatchOptions,
  LegacyHandler,
  ModernHandler,
  ParsedHeaders,
  RawHeaders,
} from "./dialects.js";
import { Fields } from "./fields.js";
import { HeldReply } from "./reply.js";

/** One trip to the server: the handler that the wrapped dispatcher reports to. */
export class Attempt implements LegacyHandler, Source {
  declare onBodySent?: (chunk: unknown) => void;
  declare onRequestSent?: () => void;
  /** Whether it reached a connection. Until then the request's body is untouched. */
  started = false;
  /** Hears what an interceptor beneath us says of each start. It may abort the attempt. */
  onContext: ((context: object) => void) | undefined;
  readonly #caller: Caller | undefined;
  #resolve!: (reply: HeldReply) => void;
  #reject!: (error: unknown) => void;
  #reply: HeldReply | undefined;
  #abortWire: ((reason: unknown) => void) | undefined;
  #resumeWire: (() => void) | undefined;
  #stopListening: (() => void) | undefined;
  #over = false;
  #error: unknown;

  /** `caller` is absent from yoink's own requests. */
  constructor(caller?: Caller) {
    this.#caller = caller;
    const handler = caller?.handler;
    // Only when asked for: MockAgent behaves differently when it sees these.
    if (handler?.onBodySent) this.onBodySent = (chunk) => handler.onBodySent?.(chunk);
    if (handler?.onRequestSent) this.onRequestSent = () => handler.onRequestSent?.();
  }

  /** Resolves at the final headers. */
  send(dispatch: Dispatch, options: DispatchOptions, signal?: AbortSignal): Promise<HeldReply> {
    return new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
      if (this.#caller?.aborted) throw this.#caller.reason;
      if (this.#caller) this.#caller.source = this;
      if (signal) this.#abortOn(signal);
      try {
        dispatch(options, this);
      } catch (error) {
        this.onError(error);
      }
    });
  }

  resume(): void {
    this.#resumeWire?.();
  }

  abort(reason: unknown): void {
    if (this.#over) return;
    this.onError(reason);
    this.#abortWire?.(reason);
  }

  onConnect(abort: (reason: unknown) => void, context?: unknown): void {
    if (this.#over) {
      abort(this.#error);
      return;
    }
    this.started = true;
    this.#abortWire = abort;
    if (!context) return;
    this.onContext?.(context);
    if (!this.#over) this.#caller?.start(context);
  }

  onHeaders(status: number, raw: RawHeaders, resume: () => void, statusText: string): boolean {
    this.receiveHead(status, new Fields(raw), resume, statusText);
    return true;
  }

  onUpgrade(status: number, raw: RawHeaders, socket: Duplex): void {
    this.receiveSocket(status, new Fields(raw), socket);
  }

  onData(chunk: Buffer): boolean {
    return this.#reply?.push(chunk) ?? true;
  }

  onComplete(trailers: RawHeaders): void {
    this.receiveEnd(new Fields(trailers));
  }

  onError(error: unknown): void {
    if (!this.#close()) return;
    this.#error = error;
    if (this.#reply) this.#reply.fail(error);
    else this.#reject(error);
  }

  protected receiveHead(status: number, fields: Fields, resume: () => void, text = ""): void {
    if (this.#over) return;
    if (status < 200) {
      this.#caller?.head(status, fields, text);
      return;
    }
    this.#resumeWire = resume;
    this.#reply = new HeldReply(status, text, fields, this);
    this.#resolve(this.#reply);
  }

  protected receiveSocket(status: number, fields: Fields, socket: Duplex): void {
    const reply = HeldReply.upgraded(status, fields, socket);
    if (this.#close()) this.#resolve(reply);
    else reply.discard();
  }

  protected receiveEnd(trailers: Fields): void {
    if (this.#close()) this.#reply?.complete(trailers);
  }

  #abortOn(signal: AbortSignal): void {
    signal.throwIfAborted();
    const listener = (): void => this.abort(signal.reason);
    signal.addEventListener("abort", listener);
    this.#stopListening = () => signal.removeEventListener("abort", listener);
  }

  /** True the first time. */
  #close(): boolean {
    if (this.#over) return false;
    this.#over = true;
    this.#stopListening?.();
    return true;
  }
}

/** An attempt that any undici accepts: each version calls the methods that it knows. */
export class BilingualAttempt extends Attempt implements ModernHandler {
  onRequestStart(flow: Controller, context?: unknown): void {
    this.onConnect((reason) => flow.abort(reason), context);
  }

  onResponseStart(flow: Controller, status: number, headers: ParsedHeaders, text: string): void {
    this.receiveHead(status, new Fields(flow?.rawHeaders, headers), () => flow?.resume(), text);
  }

  onRequestUpgrade(flow: Controller, status: number, headers: ParsedHeaders, socket: Duplex): void {
    this.receiveSocket(status, new Fields(flow?.rawHeaders, headers), socket);
  }

  onResponseData(flow: Controller, chunk: Buffer): void {
    if (!this.onData(chunk)) flow?.pause();
  }

  onResponseEnd(flow: Controller, trailers: ParsedHeaders): void {
    this.receiveEnd(new Fields(flow?.rawTrailers, trailers));
  }

  onResponseError(_flow: Controller, error: unknown): void {
    this.onError(error);
  }
}
