import type { ClientRequest, IncomingMessage } from "node:http";
import type { Attempt } from "../attempt.js";
import { HeldMessage } from "../bodies/held-message.js";
import {
  IN_ATTEMPT,
  nativeTransport,
  type OnResponse,
  type Transport,
  type WireOptions,
} from "./transport.js";

/** Opens the request for the options that axios has worked out. */
export type Open = (options: WireOptions, onResponse: OnResponse) => ClientRequest;

/** The transport of one attempt: it tells the attempt of the headers, and holds the body back. */
export class TransportTap implements Transport {
  readonly #attempt: Attempt;
  readonly #open: Open;
  readonly #callers: Transport | undefined;
  #used = false;

  constructor(attempt: Attempt, open: Open, callers?: Transport) {
    this.#attempt = attempt;
    this.#open = open;
    this.#callers = callers;
  }

  get [IN_ATTEMPT](): boolean {
    return this.#attempt.running;
  }

  request(options: WireOptions, onResponse: OnResponse): ClientRequest {
    // A custom adapter may send more than once, and an attempt has only one response.
    if (this.#used) return (this.#callers ?? nativeTransport(options)).request(options, onResponse);
    this.#used = true;

    const request = this.#open(options, (message: IncomingMessage) => {
      const encoded = message.headers["content-encoding"] !== undefined;
      // axios removes Content-Encoding from the original, but a capture gets the bytes as they came.
      const headers = encoded ? { ...message.headers } : message.headers;
      const head = { status: message.statusCode ?? 0, statusText: message.statusMessage, headers };
      onResponse(message);
      this.#attempt.arrive(head, new HeldMessage(request, message, encoded));
    });
    this.#attempt.request = request;
    return request;
  }
}
