import type { Captured } from "./transport.js";

export function concat(chunks: readonly Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/** `Incoming.capture`, over the chunks that an adapter feeds it. */
export class BodyTap {
  readonly #encoded: boolean;
  #chunks: Uint8Array[] = [];
  #size = 0;
  #pending: { maxBytes: number; resolve: (captured: Captured) => void }[] = [];
  /** Undefined until the body has ended. */
  #isComplete: boolean | undefined;

  constructor(encoded: boolean) {
    this.#encoded = encoded;
  }

  /** A capture is waiting for more. Once the response is handed over and none is, stop feeding. */
  get wanted(): boolean {
    return this.#pending.length > 0;
  }

  push(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    this.#answer();
  }

  end(complete: boolean): void {
    this.#isComplete ??= complete;
    this.#answer();
  }

  capture(maxBytes: number): Promise<Captured> {
    return new Promise((resolve) => {
      this.#pending.push({ maxBytes, resolve });
      this.#answer();
    });
  }

  #answer(): void {
    this.#pending = this.#pending.filter(({ maxBytes, resolve }) => {
      if (this.#isComplete === undefined && this.#size <= maxBytes) return true;
      resolve({
        bytes: concat(this.#chunks),
        complete: this.#isComplete === true,
        encoded: this.#encoded,
      });
      return false;
    });
  }
}
