import type { ClientRequest, IncomingMessage } from "node:http";
import type { Captured } from "@yoink/http/internal";
import { ignore } from "../config.js";
import { type Body, dropStream } from "./body.js";
import { NodeCopy } from "./node-copy.js";

/** A Node response that axios is listening to, paused so that it sees none of the body yet. */
export class HeldMessage implements Body {
  readonly #request: ClientRequest;
  readonly #message: IncomingMessage;
  readonly #copy: NodeCopy;
  readonly #wasFlowing: boolean;
  #data: unknown;
  #discarded = false;

  constructor(request: ClientRequest, message: IncomingMessage, encoded: boolean) {
    this.#request = request;
    this.#message = message;
    this.#copy = new NodeCopy(message, encoded);
    this.#wasFlowing = message.readableFlowing === true;
    if (this.#wasFlowing) message.pause();
  }

  capture(maxBytes: number): Promise<Captured> {
    return this.#copy.capture(maxBytes);
  }

  release(): void {
    this.#copy.close();
    if (this.#wasFlowing) this.#message.resume();
  }

  discard(): void {
    const message = this.#message;
    this.#discarded = true;
    message.on("error", ignore);
    if (message.complete && this.#request.writableFinished) {
      // It has all arrived, so emptying it keeps the connection for the next request.
      message.removeAllListeners("data").resume();
    } else {
      message.destroy();
      this.#request.destroy();
    }
    this.#dropData();
  }

  settled(data: unknown): void {
    this.#data = data;
    if (this.#discarded) this.#dropData();
  }

  #dropData(): void {
    if (this.#data !== this.#message) dropStream(this.#data);
  }
}
