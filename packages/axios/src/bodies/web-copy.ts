import { BodyTap, type Captured } from "@yoink/http/internal";
import { ignore } from "../config.js";

/** Reads one branch of a split web stream, as far as captures ask and no further. */
export class WebCopy {
  readonly #tap = new BodyTap(false);
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #reading = false;
  #closed = false;

  constructor(branch: ReadableStream<Uint8Array> | null) {
    this.#reader = branch?.getReader();
    if (!branch) this.#tap.end(true);
  }

  capture(maxBytes: number): Promise<Captured> {
    const captured = this.#tap.capture(maxBytes);
    if (this.#reader && !this.#reading) void this.#read(this.#reader);
    return captured;
  }

  /** No more captures will come. An open branch would keep the whole body in memory. */
  close(): void {
    this.#closed = true;
    if (!this.#reading) this.#cancel();
  }

  /** Gives up on pending captures too. */
  abandon(): void {
    if (this.#tap.wanted) this.#tap.end(false);
    this.#cancel();
  }

  #cancel(): void {
    // Not awaited: a branch's cancel settles only with the other's.
    this.#reader?.cancel().catch(ignore);
  }

  async #read(reader: ReadableStreamDefaultReader<Uint8Array>): Promise<void> {
    const tap = this.#tap;
    this.#reading = true;
    try {
      while (tap.wanted) {
        const { done, value } = await reader.read();
        if (!tap.wanted) break;
        if (done) tap.end(true);
        else tap.push(value);
      }
    } catch {
      tap.end(false);
    }
    this.#reading = false;
    if (this.#closed) this.#cancel();
  }
}
