// Everything that this package takes from got's private side. It is needed only to retry and to
// keep the queue out of got 16's request timeout: a first attempt gets by on public interfaces.
import type { ClientRequest } from "node:http";
import type { Request } from "got";

interface Internals {
  _beforeError(error: unknown): void;
  _onRequest(request: ClientRequest, useCache: boolean): void;
  _sendBody?: () => void;
  _cancelTimeouts?: () => void;
  _unproxyEvents?: () => void;
  _stopReading: boolean;
  _uploadedSize: number;
  /** From got 16.1, `timeout.request` is one timer over the whole call, counted from here. */
  _startedAt?: number;
  _requestTimeout?: NodeJS.Timeout;
  _checkRequestTimeout?: () => void;
}

const internalsOf = (request: Request): Internals => request as unknown as Internals;

const FOUND = new Error("Found got's request.");

/**
 * Finds the Request behind a promise, which got reveals only as `response.request`. So its response
 * listener is shown a decoy, and stopped at that assignment. Undefined if the call has failed.
 */
export function findRequest(onResponse: (decoy: never) => void): Request | undefined {
  let found: Request | undefined;
  const decoy = {
    statusCode: 204,
    headers: {},
    set request(request: Request) {
      found = request;
      const internals = internalsOf(request);
      const beforeError = internals._beforeError;
      internals._beforeError = (error) => {
        if (error !== FOUND) beforeError.call(request, error);
      };
      throw FOUND;
    },
  };
  onResponse(decoy as never);
  return found;
}

/** Whether got has given the call up, and is telling its caller so. */
export function hasStopped(request: Request): boolean {
  return internalsOf(request)._stopReading;
}

export function fail(request: Request, error: unknown): void {
  internalsOf(request)._beforeError(error);
}

/** Stops the timeouts and events of an attempt that got will hear no more of. */
export function detachAttempt(request: Request): void {
  const internals = internalsOf(request);
  internals._cancelTimeouts?.();
  internals._unproxyEvents?.();
  clearTimeout(internals._requestTimeout);
}

/** Has got time, measure and report `attempt` as it did the first, and sends `body` with it. */
export function attachAttempt(
  request: Request,
  attempt: ClientRequest,
  body: Uint8Array | undefined,
  useCache: boolean,
): void {
  const internals = internalsOf(request);
  internals._uploadedSize = 0;
  // got would write through its own stream, which has already ended.
  internals._sendBody = () => {
    delete internals._sendBody;
    if (body?.byteLength) attempt.write(body);
    attempt.end((error?: unknown) => {
      if (error || attempt.destroyed) return;
      internals._uploadedSize = body?.byteLength ?? 0;
      request.emit("uploadProgress", request.uploadProgress);
      attempt.emit("upload-complete");
    });
  };
  internals._onRequest(attempt, useCache);
  extendRequestTimeout(request, Number.POSITIVE_INFINITY);
}

/** Gives back up to `waitedMs` of got 16's `timeout.request`. Earlier versions time each attempt. */
export function extendRequestTimeout(request: Request, waitedMs: number): void {
  const internals = internalsOf(request);
  if (internals._startedAt === undefined) return;
  internals._startedAt = Math.min(internals._startedAt + waitedMs, Date.now());
  internals._checkRequestTimeout?.();
}
