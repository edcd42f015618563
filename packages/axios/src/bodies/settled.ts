import { PassThrough, pipeline } from "node:stream";
import { type Captured, FetchReply, type HeaderSource, readHeader } from "@yoink/http/internal";
import { ignore, isNodeStream, isWebStream } from "../config.js";
import { type Body, dropStream } from "./body.js";
import { NodeCopy } from "./node-copy.js";

/** The `data` of a response that an adapter has already settled with: a value or a stream. */
export class SettledBody implements Body {
  readonly #response: { data: unknown };
  readonly #encoded: boolean;
  #copy: NodeCopy | FetchReply | undefined;

  constructor(response: { data: unknown }, { headers }: { headers: HeaderSource }) {
    this.#response = response;
    // The http adapter removes this header when it decodes.
    this.#encoded = isNodeStream(response.data) && !!readHeader(headers, "content-encoding");
  }

  get data(): unknown {
    return this.#response.data;
  }

  async capture(maxBytes: number): Promise<Captured> {
    this.#copy ??= this.#split();
    if (this.#copy) return this.#copy.capture(maxBytes);
    const bytes = await bytesOf(this.data).catch(ignore);
    const complete = bytes !== undefined && bytes.length <= maxBytes;
    return { bytes: bytes ?? new Uint8Array(), complete, encoded: false };
  }

  release(): void {
    if (this.#copy instanceof NodeCopy) this.#copy.close();
    else if (this.#copy) this.#response.data = this.#copy.native.body;
  }

  discard(): void {
    if (this.#copy instanceof FetchReply) this.#copy.discard();
    else dropStream(this.data);
  }

  #split(): NodeCopy | FetchReply | undefined {
    const { data } = this;
    if (isWebStream(data)) return new FetchReply(new Response(data));
    if (!isNodeStream(data)) return undefined;
    // Bytes may have entered `data` unseen, so they are copied on their way into a new stream.
    const callers = new PassThrough();
    const copy = new NodeCopy(callers, this.#encoded);
    this.#response.data = pipeline(data, callers, ignore);
    return copy;
  }
}

async function bytesOf(data: unknown): Promise<Uint8Array | undefined> {
  if (data == null) return new Uint8Array();
  if (typeof data === "string") return Buffer.from(data);
  if (ArrayBuffer.isView(data)) {
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
  }
  if (data instanceof ArrayBuffer) return new Uint8Array(data.slice(0));
  if (data instanceof Blob) return new Uint8Array(await data.arrayBuffer());
  // A mock adapter hands over JSON already parsed. A FormData or a Document has no bytes left.
  const isJson = Array.isArray(data) || Object.prototype.toString.call(data) === "[object Object]";
  return isJson || typeof data !== "object" ? Buffer.from(JSON.stringify(data)) : undefined;
}
