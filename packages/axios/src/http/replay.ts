import type { ClientRequest, IncomingMessage } from "node:http";
import { Readable, Writable } from "node:stream";
import type { AxiosResponse } from "axios";
import type { Head } from "../attempt.js";
import { type Config, getAdapter } from "../config.js";
import { timeoutError } from "./timeout.js";
import type { OnResponse } from "./transport.js";

/**
 * A config with which the http adapter sends nothing of its own. Given a transport that calls
 * `answer`, it still applies `responseType`, `maxContentLength` and `validateStatus`.
 */
export function replayConfig(config: Config): Config {
  return { ...config, data: undefined, httpVersion: 1, timeout: 0 };
}

export function streamOf({ buffer, byteOffset, byteLength }: Uint8Array): Readable {
  return Readable.from([Buffer.from(buffer, byteOffset, byteLength)], { objectMode: false });
}

/** A request that goes nowhere and is answered with `body`. */
export function answer(head: Head, body: Readable, onResponse: OnResponse): ClientRequest {
  const request = new Writable({ autoDestroy: false, write: (_chunk, _encoding, done) => done() });
  const { status: statusCode, statusText: statusMessage, headers } = head;
  const message = Object.assign(body, { statusCode, statusMessage, headers: { ...headers } });
  // axios's handler needs the request that is about to be returned.
  queueMicrotask(() => onResponse(message as IncomingMessage));
  return Object.assign(request, {
    res: message,
    setTimeout: () => request,
  }) as unknown as ClientRequest;
}

/**
 * HTTP/2 bypasses `config.transport`, so its headers show early only on a streamed response. This
 * gives the settings that ask for one, and `bufferStreamed` makes it what the caller asked for.
 */
export const STREAMED = {
  responseType: "stream",
  validateStatus: null,
  maxContentLength: -1,
} as const;

export function bufferStreamed(config: Config, streamed: AxiosResponse): Promise<AxiosResponse> {
  const { data, status, statusText, request } = streamed;
  const head = { status, statusText, headers: streamed.headers as Head["headers"] };
  // axios stops acting on its timeout once it has settled.
  if (config.timeout) request.once("timeout", () => data.destroy(timeoutError(config, request)));
  const sent: Config = {
    ...replayConfig(config),
    decompress: false,
    maxRate: undefined,
    onDownloadProgress: undefined,
    transport: { request: (_: unknown, onResponse: OnResponse) => answer(head, data, onResponse) },
  };
  const asCallers = <Result extends object>(result: Result): Result =>
    Object.defineProperties(result, {
      config: { value: config, writable: true, enumerable: true, configurable: true },
      request: { ...Object.getOwnPropertyDescriptor(streamed, "request") },
    });
  return getAdapter("http")(sent).then(asCallers, (error) => {
    data.destroy();
    if (error.response) asCallers(error.response);
    throw asCallers(error);
  });
}
