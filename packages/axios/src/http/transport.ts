import http, { type ClientRequest, type IncomingMessage, type RequestOptions } from "node:http";
import https from "node:https";
import type { Config } from "../config.js";

/** The options that axios gives a transport: Node's, and those it adds for follow-redirects. */
export interface WireOptions extends RequestOptions {
  headers: Record<string, string | string[]>;
  agents?: Record<string, RequestOptions["agent"]>;
  maxBodyLength?: number;
  href?: string;
  pathname?: string;
  search?: string;
  hash?: string;
  query?: undefined;
  beforeRedirect?: RedirectHook;
  beforeRedirects?: Record<string, RedirectHook>;
}

export type RedirectHook = (options: WireOptions, ...details: object[]) => void;
export type OnResponse = (message: IncomingMessage) => void;

/** What `config.transport` takes. */
export interface Transport {
  request(options: WireOptions, onResponse: OnResponse): ClientRequest;
}

/** On a transport of ours: true while its attempt is under way. */
export const IN_ATTEMPT = Symbol.for("yoink.axios.inAttempt");

/** Whether an adapter that we called has passed its config on to another limiter. */
export function isWithinAttempt(config: Config): boolean {
  return config.transport?.[IN_ATTEMPT] === true;
}

export function nativeTransport({ protocol }: WireOptions): Transport {
  return protocol === "https:" ? https : http;
}

/** A copy that, like axios's original, inherits nothing from a polluted `Object.prototype`. */
export function copyOptions(options: WireOptions): WireOptions {
  return Object.assign(Object.create(null), options, { headers: { ...options.headers } });
}

/** Removes the headers whose lower-case name matches, and returns the last one's value. */
export function removeHeaders(
  { headers }: WireOptions,
  matches: (name: string) => boolean,
): string | undefined {
  let removed: string | undefined;
  for (const name of Object.keys(headers)) {
    if (!matches(name.toLowerCase())) continue;
    removed = String(headers[name]).trim();
    delete headers[name];
  }
  return removed;
}

export function withoutHeaders(options: WireOptions, headers: Record<string, string>): WireOptions {
  removeHeaders(options, (name) => Object.hasOwn(headers, name));
  return options;
}

/** A copy with yoink's headers, for this request only. Their names are lower case. */
export function withHeaders(own: WireOptions, headers: Record<string, string>): WireOptions {
  const options = withoutHeaders(copyOptions(own), headers);
  Object.assign(options.headers, headers);
  // The caller's transport may be follow-redirects itself.
  options.beforeRedirect = (next, ...details) =>
    own.beforeRedirect?.(withoutHeaders(next, headers), ...details);
  return options;
}

/** A URL's host name as Node's options want it: an IPv6 address has no brackets. */
export function hostnameOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}
