import type { Readable } from "node:stream";
import { BodyTap, type Captured } from "@yoink/http/internal";

/**
 * Copies what enters a Node stream, without reading from it. While a capture is pending it lifts
 * the stream's back-pressure, so the bytes collect in the stream's buffer for its real reader.
 */
export class NodeCopy {
  readonly #stream: Readable;
  readonly #encoded: boolean;
  /** What came before the first capture: one buffer's worth at most. `null` is the end. */
  #early: (Uint8Array | null)[] | undefined = [];
  #tap: BodyTap | undefined;
  #ended = false;

  /** Nothing may have entered `stream` yet. */
  constructor(stream: Readable, encoded: boolean) {
    this.#stream = stream;
    this.#encoded = encoded;
    const push = stream.push;
    stream.push = (chunk, encoding) => {
      const wanted = this.#copy(typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);
      return push.call(stream, chunk, encoding) || wanted;
    };
  }

  capture(maxBytes: number): Promise<Captured> {
    const tap = this.#tap ?? this.#startTap();
    const captured = tap.capture(maxBytes);
    // The source may have been told to wait already, and `read` does not ask a full stream for more.
    if (tap.wanted && !this.#stream.destroyed)
      this.#stream._read(this.#stream.readableHighWaterMark);
    return captured;
  }

  /** No more captures will come. */
  close(): void {
    this.#early = undefined;
  }

  #startTap(): BodyTap {
    const tap = new BodyTap(this.#encoded);
    this.#tap = tap;
    for (const chunk of this.#early?.splice(0) ?? []) this.#copy(chunk);
    if (this.#stream.destroyed) this.#end(false);
    else this.#stream.once("close", () => this.#end(false));
    return tap;
  }

  #end(complete: boolean): void {
    if (!this.#ended) this.#tap?.end(complete);
    this.#ended = true;
  }

  /** Returns whether a capture wants more. */
  #copy(chunk: Uint8Array | null): boolean {
    const tap = this.#tap;
    if (!tap) {
      this.#early?.push(chunk);
      return false;
    }
    if (!this.#early && !tap.wanted) return false;
    if (chunk === null) this.#end(true);
    else tap.push(chunk);
    return tap.wanted;
  }
}
