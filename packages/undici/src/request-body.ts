import type { Readable } from "node:stream";
import type { DispatchOptions } from "./dialects.js";
import { findHeader } from "./request-headers.js";

const MAX_RECORDED_BYTES = 16 * 1024 * 1024;

export function isNodeStream(body: unknown): body is Readable {
  const stream = body as Readable | null | undefined;
  return typeof stream?.pipe === "function" && typeof stream.on === "function";
}

/** Whether undici can send this very value any number of times. */
export function isReusable(body: unknown): boolean {
  if (typeof body !== "object" || body === null) return true;
  if (ArrayBuffer.isView(body) || body instanceof ArrayBuffer || Array.isArray(body)) return true;
  // By tag, because every copy of undici brings its own FormData class.
  const tag = Reflect.get(body, Symbol.toStringTag);
  return tag === "Blob" || tag === "File" || tag === "FormData";
}

/**
 * fetch turns every body, even a string, into a generator that runs once. This keeps the chunks as
 * they are sent, so a later attempt repeats them and then goes on where the earlier one stopped.
 */
export class RecordedBody {
  readonly #source: AsyncIterator<Uint8Array>;
  readonly #steps: Promise<IteratorResult<Uint8Array>>[] = [];

  /** Undefined for a body of unknown or great length, which is a real stream or as good as one. */
  static of({ body, headers }: DispatchOptions): RecordedBody | undefined {
    if (isReusable(body) || !(Symbol.asyncIterator in (body as object))) return undefined;
    const length = Number(findHeader(headers, "content-length"));
    if (!(length <= MAX_RECORDED_BYTES)) return undefined;
    return new RecordedBody(body as AsyncIterable<Uint8Array>);
  }

  private constructor(source: AsyncIterable<Uint8Array>) {
    this.#source = source[Symbol.asyncIterator]();
  }

  async *replay(): AsyncGenerator<Uint8Array> {
    for (let index = 0; ; index++) {
      const pending = this.#steps[index] ?? this.#source.next();
      this.#steps[index] = pending;
      const step = await pending;
      if (step.done) return;
      yield step.value;
    }
  }

  /** No attempt will follow, so a half-read source can let go of what it holds. */
  release(): void {
    this.#source.return?.().catch(() => {});
  }
}
