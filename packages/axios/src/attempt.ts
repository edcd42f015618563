import { finished } from "node:stream";
import type {
  Captured,
  HeaderSource,
  Reply,
  SendExtras,
  StoredResponse,
} from "@yoink/http/internal";
import {
  type AxiosAdapter,
  AxiosError,
  AxiosHeaders,
  type AxiosResponse,
  isAxiosError,
} from "axios";
import type { Body } from "./bodies/body.js";
import { SettledBody } from "./bodies/settled.js";
import { StoredBody } from "./bodies/stored.js";
import { type Config, ignore, isNodeStream, isWebStream } from "./config.js";
import { ProgressGate } from "./progress.js";

export interface Head {
  readonly status: number;
  readonly statusText?: string | undefined;
  readonly headers: HeaderSource;
}

/** A response or an error, as far as it shows the request behind it. */
interface Result {
  config?: Config;
  request?: unknown;
  response?: AxiosResponse;
}

const NO_HEADERS = {};

/**
 * One run of an axios adapter. axios settles only when a buffered body ends, so a tap beneath the
 * adapter reports the headers through `arrive` and holds the body back until `deliver`. Where no
 * tap is reached, as with a mock adapter, the adapter's own result stands in.
 */
export class Attempt implements Reply<Attempt> {
  status = 0;
  statusText: string | undefined;
  headers: HeaderSource = NO_HEADERS;
  /** The client's request object, once a tap has seen it. */
  request: unknown;
  /** Time on the wire until the headers. Measured only for a call with a timeout. */
  elapsedMs = 0;
  /** Whether the adapter has yet to settle. */
  running = true;
  /** The config that the adapter gets. It may hold secrets. */
  readonly sent: Config;
  readonly #config: Config;
  readonly #extras: SendExtras;
  readonly #startedAt: number;
  readonly #progress: ProgressGate | undefined;
  #outcome!: Promise<AxiosResponse>;
  #onArrival: (attempt: Attempt) => void = ignore;
  #body: Body | undefined;
  #data: unknown;
  #cutBy: AxiosError | undefined;
  #finish: ((response: AxiosResponse) => Promise<AxiosResponse>) | undefined;

  constructor(config: Config, sent: Config, extras: SendExtras) {
    this.#config = config;
    this.sent = sent;
    this.#extras = extras;
    this.#startedAt = config.timeout ? performance.now() : 0;
    if (sent.onDownloadProgress) this.#progress = new ProgressGate(sent);
  }

  get native(): Attempt {
    return this;
  }

  /** Runs the adapter, and resolves at the headers. */
  start(adapter: AxiosAdapter): Promise<Attempt> {
    return new Promise((resolve, reject) => {
      const { signal } = this.#extras;
      if (signal?.aborted) throw this.#errorFor(signal);
      this.#onArrival = resolve;
      const unlink = signal && this.#linkSignal(signal, reject);
      try {
        this.#outcome = Promise.resolve(adapter(this.sent));
      } catch (error) {
        this.#outcome = Promise.reject(error);
      }
      this.#outcome.then(
        (response) => this.#settle(response, response, reject),
        (error) => this.#settle(error, error?.response, reject),
      );
      if (unlink) this.watch(unlink);
    });
  }

  /** Runs an adapter that has been rigged to answer with `stored`. */
  restore(stored: StoredResponse, adapter: AxiosAdapter): Attempt {
    this.start(adapter).catch(ignore);
    this.arrive(stored, new StoredBody(stored.body));
    return this;
  }

  arrive(head: Head, body: Body): void {
    this.status = head.status;
    this.statusText = head.statusText;
    this.headers = head.headers;
    this.#body = body;
    if (this.#startedAt) this.elapsedMs = performance.now() - this.#startedAt;
    this.#onArrival(this);
  }

  /** Adds a last step between the adapter's response and the caller. */
  finishWith(finish: (response: AxiosResponse) => Promise<AxiosResponse>): void {
    this.#finish = finish;
  }

  /** Lets the body through, and settles as the adapter does. */
  deliver(): Promise<AxiosResponse> {
    this.#progress?.open();
    this.#body?.release();
    const outcome = this.#finish ? this.#outcome.then(this.#finish) : this.#outcome;
    if (!this.#extras.signal) return outcome;
    return outcome.catch((error) => Promise.reject(this.#cutBy ?? error));
  }

  discard(): void {
    this.sent.validateStatus = null;
    this.#body?.discard();
  }

  async capture(maxBytes: number): Promise<Captured> {
    const body = this.#body as Body;
    const captured = await body.capture(maxBytes);
    // A failure may be kept for as long as its retry waits. Once axios has read it, it holds no
    // connection, no listener on the caller's signal, and no timer that would make it a timeout.
    if (captured.complete && this.status >= 400 && this.running) body.release();
    return captured;
  }

  watch(onEnd: () => void): void {
    const afterSettling = (): void => {
      const data = this.#data;
      if (!isNodeStream(data) && !isWebStream(data)) {
        onEnd();
        return;
      }
      const stopWatching = finished(data as NodeJS.ReadableStream, { writable: false }, () => {
        stopWatching();
        onEnd();
      });
    };
    this.#outcome.then(afterSettling, afterSettling);
  }

  isBeingRead(): boolean {
    const data = this.#body instanceof SettledBody ? this.#body.data : this.#data;
    if (this.#finish) return true;
    if (isWebStream(data)) return data.locked;
    if (isNodeStream(data)) return data.listenerCount("data") + data.listenerCount("readable") > 0;
    return true;
  }

  #settle(result: unknown, response: AxiosResponse | undefined, fail: (error: unknown) => void) {
    this.running = false;
    this.#data = response?.data;
    this.#disguise(result);
    if (response !== result) {
      this.#disguise(response);
      // Older fetch adapters wrap their own errors once more.
      const cause = (result as Error | undefined)?.cause;
      if (isAxiosError(cause)) this.#disguise(cause);
    }

    if (this.#body) {
      this.#body.settled?.(this.#data);
    } else if (response || response === result) {
      // A mock may answer with very little, and axios takes a missing status for success.
      const { status, statusText, headers }: Partial<AxiosResponse> = response ?? {};
      const head = { status: status || 200, statusText, headers: lowerCased(headers) };
      this.arrive(head, new SettledBody(response ?? { data: undefined }, head));
    } else {
      fail(this.#cutBy ?? result);
    }
  }

  /** Makes a result look as if the adapter had been given the caller's own config. */
  #disguise(value: unknown): void {
    if (typeof value !== "object" || value === null) return;
    const result = value as Result;
    const { sent } = this;
    // An adapter that wraps another may have copied the config.
    if (result.config === sent || (sent.transport && result.config?.transport === sent.transport)) {
      result.config = this.#config;
    }
    // A later hop gets what is left of the timeout, but the caller knows only the whole.
    if (value instanceof Error && sent.timeout !== this.#config.timeout) {
      value.message = value.message.replace(/(?<=^timeout (of )?)\d+/, `${this.#config.timeout}`);
    }
    if (!this.#extras.headers && !this.#extras.proxy) return;
    // An error that a response stream raises later still carries `sent`.
    sent.headers = this.#config.headers;
    sent.fetchOptions = this.#config.fetchOptions;
    // The request object holds what went on the wire, so it is kept out of logs.
    if (result.request) Reflect.defineProperty(result, "request", { enumerable: false });
  }

  /** Gives the adapter a signal that follows both the caller's and yoink's. Returns the undoing. */
  #linkSignal(ours: AbortSignal, fail: (error: unknown) => void): () => void {
    const theirs = this.sent.signal as AbortSignal | undefined;
    const controller = new AbortController();
    const abort = (): void => controller.abort(theirs?.reason);
    const cut = (): void => {
      this.#cutBy = this.#errorFor(ours);
      fail(this.#cutBy);
      // The http adapter would end the stream with a plain "canceled".
      if (isNodeStream(this.#data)) this.#data.on("error", ignore).destroy?.(this.#cutBy);
      controller.abort(this.#cutBy);
    };
    this.sent.signal = controller.signal;
    theirs?.addEventListener("abort", abort);
    ours.addEventListener("abort", cut);
    return () => {
      theirs?.removeEventListener("abort", abort);
      ours.removeEventListener("abort", cut);
    };
  }

  #errorFor({ reason }: AbortSignal): AxiosError {
    const code = typeof reason?.code === "string" ? reason.code : AxiosError.ETIMEDOUT;
    // Not `AxiosError.from`, which in older axios throws on a DOMException.
    const error = new AxiosError(reason?.message, code, this.#config);
    return Object.assign(error, { name: reason?.name ?? error.name, cause: reason });
  }
}

function lowerCased(headers: object | undefined): HeaderSource {
  const entries = Object.entries(AxiosHeaders.from(headers as AxiosHeaders).toJSON());
  return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), value as string]));
}
