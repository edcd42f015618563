import type { ClientRequest } from "node:http";
import { PassThrough, type Readable } from "node:stream";
import { AxiosError, CanceledError } from "axios";
import { type Config, ignore, type Stream } from "../config.js";

/**
 * Watches a request stream while its call waits. Nobody else is listening yet, so an error (a file
 * that does not exist) would end the process. Returns a check that throws what axios would have.
 */
export function guardWhileQueued(stream: Stream, config: Config): () => void {
  let failure: Error | undefined;
  stream.on("error", (error: Error) => {
    failure ??= AxiosError.from(error, undefined, config);
  });
  stream.on("close", () => {
    failure ??= new CanceledError("Request stream has been aborted", config);
  });
  return () => {
    if (failure) throw failure;
  };
}

/** Keeps what axios pipes into a request, as follow-redirects does, for a 307 or 308 to send on. */
export class Upload {
  readonly #source: Stream;
  readonly #chunks: (Buffer | string)[] = [];
  #destination: NodeJS.WritableStream & { destroy(error?: Error): unknown };
  #bytes = 0;
  #ended = false;
  #failure: Error | undefined;
  #kept = true;

  constructor(source: Stream, request: ClientRequest, maxBytes: number) {
    this.#source = source;
    this.#destination = request;
    // Ahead of the pipe's own listener, so that a chunk over the limit is not sent.
    source.prependListener("data", (chunk: Buffer | string) => {
      this.#bytes += chunk.length;
      if (this.#bytes > maxBytes) this.#fail(tooLargeError());
      else if (this.#kept) this.#chunks.push(chunk);
    });
    source.on("end", () => {
      this.#ended = true;
    });
    source.on("error", (error: Error) => this.#fail(error));
  }

  /** The request that it was going to has been redirected: the rest waits for the next. */
  hold(): void {
    this.#source.unpipe?.(this.#destination);
    if (!this.#ended) this.#source.pause?.();
  }

  /** The answer is in, so nothing will be sent again. */
  forget(): void {
    this.#kept = false;
    this.#chunks.length = 0;
  }

  /** The whole body again: what was sent, then whatever the source has yet to give. */
  replay(): Readable {
    if (this.#failure) throw this.#failure;
    // Strings stay strings, since Node encodes the headers as it does the first chunk.
    const body = new PassThrough({ objectMode: true }).on("error", ignore);
    this.#destination = body;
    for (const chunk of this.#chunks) body.write(chunk);
    if (this.#ended) return body.end();
    this.#source.pipe(body);
    return body;
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.#destination.destroy(error);
  }
}

/** Older axios leaves this limit on a stream to follow-redirects. */
function tooLargeError(): Error {
  return Object.assign(new Error("Request body larger than maxBodyLength limit"), {
    code: "ERR_FR_MAX_BODY_LENGTH_EXCEEDED",
  });
}
