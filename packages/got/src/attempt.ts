import type { ClientRequest, IncomingMessage } from "node:http";

type Listener = (value?: unknown) => void;

/** The listeners through which got learns how a request went. */
interface GotListeners {
  response: Listener | undefined;
  error: Listener | undefined;
  close: Listener | undefined;
}

export interface AttemptEvents {
  /** got is about to set up its timeouts. */
  onTaking(): void;
  /** got has set the request up, and is about to write to it. */
  onTaken(): void;
  onResponse(response: IncomingMessage): void;
  /** The connection has left HTTP, and belongs to the caller. */
  onUpgrade(response: IncomingMessage): void;
  /** It failed before any response. */
  onFailure(error: unknown): void;
}

/**
 * A native request that got writes to, times and measures as usual, but whose outcome is kept from
 * got until `handOver`. An attempt that is never handed over is one that got never saw end.
 */
export class Attempt {
  readonly #events: AttemptEvents;
  readonly #got: GotListeners = { response: undefined, error: undefined, close: undefined };
  #isAnswered = false;
  #isHandedOver = false;
  #isClosed = false;
  #error: unknown;
  /** Stands in for the error of a request that closed with none, and with no response. */
  #hangUp: Error | undefined;

  /** With got's `cache` option, got listens for the response that its cache passes on. */
  constructor(request: ClientRequest, useCache: boolean, events: AttemptEvents) {
    this.#events = events;
    const onUpgrade = (response: IncomingMessage): void => {
      if (this.#answer()) events.onUpgrade(response);
    };
    request
      .on("response", (response) => this.#answer() && events.onResponse(response))
      .on("upgrade", onUpgrade)
      .on("connect", onUpgrade)
      .on("error", (error) => this.#onError(error))
      .on("close", () => this.#onClose());
    this.#holdBackListeners(request, useCache);
  }

  /** got's own response listener, once got has taken the request. */
  get gotOnResponse(): Listener | undefined {
    return this.#got.response;
  }

  /** Tells got of any failure so far, and from now on. */
  handOver(): void {
    this.#isHandedOver = true;
    if (this.#error !== undefined) this.#got.error?.(this.#error);
    if (this.#isClosed) this.#got.close?.();
    // got 14 does not listen for this, and would wait for ever.
    if (this.#isClosed && !this.#got.close && this.#hangUp) this.#got.error?.(this.#hangUp);
  }

  #answer(): boolean {
    const isFirst = !this.#isAnswered;
    this.#isAnswered = true;
    return isFirst;
  }

  #onError(error: unknown): void {
    if (this.#error !== undefined) return;
    this.#error = error;
    if (this.#isHandedOver) this.#got.error?.(error);
    else if (this.#answer()) this.#events.onFailure(error);
  }

  #onClose(): void {
    this.#isClosed = true;
    if (this.#isHandedOver) this.#got.close?.();
    if (!this.#answer()) return;
    this.#hangUp = Object.assign(new Error("socket hang up"), { code: "ECONNRESET" });
    this.#events.onFailure(this.#hangUp);
  }

  // got adds, in this order: the listeners of its timings and timeouts, which stay; its own three,
  // starting with the response's; and those for events it passes on, ending with "upgrade".
  #holdBackListeners(request: ClientRequest, useCache: boolean): void {
    const responseEvent = useCache ? "cacheableResponse" : "response";
    const got = this.#got;
    let isTaking = false;
    const onNewListener = (event: string | symbol, listener: Listener): void => {
      if (!isTaking) this.#events.onTaking();
      isTaking = true;
      if (event === responseEvent) got.response = listener;
      else if (event === "error") got.error = listener;
      else if (event === "close") got.close = listener;
      else if (event === "upgrade") {
        request.off("newListener", onNewListener);
        if (got.response && !useCache) request.off("response", got.response);
        if (got.error) request.off("error", got.error);
        if (got.close) request.off("close", got.close);
        this.#events.onTaken();
      }
    };
    request.on("newListener", onNewListener);
  }
}
