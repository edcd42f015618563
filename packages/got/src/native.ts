import http, { type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import type { SendExtras } from "@yoink/http/internal";
import type { NativeRequestOptions, Options } from "got";
import { failIfTunnelRefused, throughProxy } from "./proxy.js";

/** A user's `request` function may answer with a response of its own making. */
export type Opened = ClientRequest | IncomingMessage;

type Open = (...nativeArguments: unknown[]) => Opened | undefined | Promise<Opened | undefined>;

interface Got14Options {
  getFallbackRequestFunction(): Open;
}

/** What got passes to a request function. Under its `cache` option, got 14 and 15 omit the URL. */
export interface Target {
  readonly url: URL | undefined;
  readonly native: NativeRequestOptions;
}

export function isRequest(opened: Opened): opened is ClientRequest {
  return "end" in opened && !("statusCode" in opened);
}

/** Starts one request the way got would have, plus what yoink adds. Nothing is written to it. */
export async function open(options: Options, target: Target, extras: SendExtras): Promise<Opened> {
  const { headers, proxy, signal } = extras;
  let { native } = target;
  if (headers) native = { ...native, headers: { ...native.headers, ...headers } };
  if (proxy) native = await throughProxy(proxy, options, native);
  signal?.throwIfAborted();

  const nativeArguments = target.url ? [target.url, native] : [native];
  let opened = requestFunction(options, proxy !== undefined)(...nativeArguments);
  if (opened && "then" in opened) opened = await untilAborted(opened, signal);
  // got 14 leaves this step to the caller of the request function.
  opened ??= await fallback(options, proxy !== undefined)(...nativeArguments);
  if (!opened) throw new TypeError("The request function must return a value");

  if (proxy && isRequest(opened)) failIfTunnelRefused(opened, proxy);
  if (signal) destroyOnAbort(opened, signal);
  return opened;
}

/** Lets go of an unread response. Only a finished exchange leaves a connection worth keeping. */
export function release(request: ClientRequest, response: IncomingMessage): void {
  if (response.complete && request.writableFinished) response.resume();
  else request.destroy();
}

function requestFunction(options: Options, isProxied: boolean): Open {
  if (isProxied) return (options.request as Open | undefined) ?? fallback(options, true);
  // From the prototype, since the instance's own is the one that led here.
  return Object.getPrototypeOf(options).getRequestFunction.call(options);
}

function fallback(options: Options, isProxied: boolean): Open {
  if (!isProxied) return (options as unknown as Got14Options).getFallbackRequestFunction();
  // Never got's HTTP/2 client, which would ask the host itself which protocol it speaks.
  return ((options.url as URL).protocol === "https:" ? https.request : http.request) as Open;
}

// Choosing between HTTP/1.1 and HTTP/2 takes a connection, which may stall.
function untilAborted(
  opening: Promise<Opened | undefined>,
  signal: AbortSignal | undefined,
): Promise<Opened | undefined> {
  if (!signal) return opening;
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    signal.addEventListener("abort", onAbort, { once: true });
    opening.then((opened) => {
      signal.removeEventListener("abort", onAbort);
      if (signal.aborted && opened) (opened as ClientRequest).on("error", reject).destroy();
      resolve(opened);
    }, reject);
  });
}

// The signal is this attempt's alone, so its listener needs no removing.
function destroyOnAbort(opened: Opened, signal: AbortSignal): void {
  signal.addEventListener("abort", () => opened.destroy(signal.reason), { once: true });
}
