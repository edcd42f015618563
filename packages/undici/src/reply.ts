import type { Duplex } from "node:stream";
import { setImmediate } from "node:timers";
import {
  BodyTap,
  type Captured,
  type HeaderSource,
  type Reply,
  readHeader,
  type StoredResponse,
} from "@yoink/http/internal";
import undici from "undici";
import type { Caller, Source } from "./caller.js";
import { Fields } from "./fields.js";

// Pausing undici's parser is costly, so a small body is taken in while its fate is decided.
const READ_AHEAD_BYTES = 64 * 1024;

function ignore(): void {}

/** A response held back from the caller until it is known to be the one to keep. */
export class HeldReply implements Reply<HeldReply>, Source {
  readonly status: number;
  readonly statusText: string;
  readonly #fields: Fields;
  readonly #wire: Source | undefined;
  readonly #backlog: Buffer[] = [];
  #receivedBytes = 0;
  #state: "open" | "complete" | "failed" = "open";
  #trailers: Fields | undefined;
  #error: unknown;
  #socket: Duplex | undefined;
  #caller: Caller | undefined;
  #tap: BodyTap | undefined;
  #onEnd: (() => void) | undefined;
  #wirePaused = false;
  #flushing = false;
  /** Wraps the caller's last callback, from which a redirect interceptor sends its next hop. */
  aroundEnd: ((end: () => void) => void) | undefined;

  constructor(status: number, statusText: string, fields: Fields, wire?: Source) {
    this.status = status;
    this.statusText = statusText;
    this.#fields = fields;
    this.#wire = wire;
  }

  static restore({ status, statusText, headers, body }: StoredResponse): HeldReply {
    const reply = new HeldReply(status, statusText, new Fields(undefined, { ...headers }));
    if (body.length > 0) reply.push(Buffer.from(body.buffer, body.byteOffset, body.length));
    reply.complete(new Fields([]));
    return reply;
  }

  static upgraded(status: number, fields: Fields, socket: Duplex): HeldReply {
    const reply = new HeldReply(status, "", fields);
    // Until the hand-over nobody else listens, and an unheard error would end the process.
    reply.#socket = socket.on("error", ignore);
    reply.#state = "complete";
    return reply;
  }

  get native(): HeldReply {
    return this;
  }

  get headers(): HeaderSource {
    return this.#fields.view;
  }

  get isOpen(): boolean {
    return this.#state === "open";
  }

  /** Takes a chunk from the wire. False asks the wire to pause. */
  push(chunk: Buffer): boolean {
    if (this.#state !== "open") return true;
    this.#receivedBytes += chunk.length;
    // The tap keeps what it is fed, and no new capture can follow the hand-over.
    if (this.#caller && !this.#tap?.wanted) this.#tap = undefined;
    this.#tap?.push(chunk);
    this.#backlog.push(chunk);
    this.#flush();
    this.#wirePaused = !this.#wantsMore();
    return !this.#wirePaused;
  }

  complete(trailers: Fields): void {
    if (this.#state !== "open") return;
    this.#trailers = trailers;
    this.#settle("complete");
    this.#flush();
  }

  fail(error: unknown): void {
    if (this.#state !== "open") return;
    this.#error = error;
    this.#settle("failed");
    this.#caller?.fail(error);
  }

  /** Ends the body here as if it were whole, for a caller that is throwing it away. */
  cutShort(): void {
    if (this.#state !== "open") return;
    this.#trailers = new Fields([]);
    this.#settle("complete", false);
    this.#wire?.abort(new undici.errors.RequestAbortedError());
    this.#flush();
  }

  resume(): void {
    this.#flush();
    if (!this.#wirePaused || this.#state !== "open" || !this.#wantsMore()) return;
    this.#wirePaused = false;
    this.#wire?.resume();
  }

  abort(reason: unknown): void {
    this.#backlog.length = 0;
    this.#socket?.destroy();
    if (this.#state === "open") this.#wire?.abort(reason);
  }

  discard(): void {
    this.abort(this.isOpen ? new undici.errors.RequestAbortedError() : undefined);
  }

  capture(maxBytes: number): Promise<Captured> {
    const isFirst = this.#tap === undefined;
    this.#tap ??= new BodyTap(readHeader(this.headers, "content-encoding") !== undefined);
    const captured = this.#tap.capture(maxBytes);
    if (isFirst) {
      for (const chunk of this.#backlog) this.#tap.push(chunk);
      if (this.#state !== "open") this.#tap.end(this.#state === "complete");
    }
    this.resume();
    return captured;
  }

  watch(onEnd: () => void): void {
    if (this.#state === "open") this.#onEnd = onEnd;
    else onEnd();
  }

  isBeingRead(): boolean {
    return this.#caller?.isReading() ?? false;
  }

  /** Gives the caller what has arrived, and from now on each chunk as it comes. */
  handOver(caller: Caller): void {
    if (caller.finished) {
      this.discard();
      return;
    }
    caller.source = this;
    if (this.#socket) {
      caller.upgrade(this.status, this.#fields, this.#socket.off("error", ignore));
      return;
    }
    caller.head(this.status, this.#fields, this.statusText);
    this.#caller = caller;
    this.resume();
    // A turn later, or fetch would reject instead of giving a response whose body fails.
    if (this.#state === "failed") setImmediate(() => caller.fail(this.#error));
  }

  #wantsMore(): boolean {
    if (this.#tap?.wanted) return true;
    return this.#caller ? !this.#caller.paused : this.#receivedBytes < READ_AHEAD_BYTES;
  }

  #settle(state: "complete" | "failed", isWhole = state === "complete"): void {
    this.#state = state;
    this.#tap?.end(isWhole);
    this.#onEnd?.();
  }

  #flush(): void {
    const caller = this.#caller;
    if (!caller || this.#flushing) return;
    this.#flushing = true;
    while (this.#backlog.length > 0 && !caller.paused) caller.data(this.#backlog.shift() as Buffer);
    this.#flushing = false;

    const trailers = this.#trailers;
    if (!trailers || this.#backlog.length > 0 || caller.finished) return;
    if (this.aroundEnd) this.aroundEnd(() => caller.end(trailers));
    else caller.end(trailers);
  }
}
