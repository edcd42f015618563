import { toHeaders } from "@yoink/core/internal";
import CachePolicy from "http-cache-semantics";
import type { Incoming, StoredResponse } from "../transport.js";
import type { CacheRequest } from "./request.js";

/** A response without its body, and which requests it answers. */
export interface Head {
  readonly resource: string;
  readonly identity: string;
  /** The response's Vary in lower case, and what the request made of it. */
  readonly vary: string;
  readonly variant: string;
  readonly status: number;
  readonly statusText: string;
  readonly headers: Readonly<Record<string, string>>;
  /** In epoch milliseconds. */
  readonly receivedAt: number;
}

export interface Entry extends Head {
  /** Decoded. */
  readonly body: Uint8Array;
}

/** They describe the stored bytes, which a 304 leaves as they are. */
const OF_THE_BODY = ["content-length", "content-encoding", "content-range", "content-md5", "etag"];
const KNOWN_CODINGS = /^(?:[\s,]|(?:x-)?gzip|deflate|br|zstd|identity)*$/i;

/** What may be shown to another caller: nothing of the connection, and no cookie. */
function reusableHeaders(incoming: Incoming): Record<string, string> {
  const { "set-cookie": _cookie, ...all } = Object.fromEntries(toHeaders(incoming.headers));
  const headers = { ...all, connection: all.connection?.toLowerCase() };
  // For the names alone: it would rewrite Date.
  const endToEnd = new CachePolicy({ headers: {} }, { headers }).responseHeaders();
  return Object.fromEntries(Object.entries(all).filter(([name]) => Object.hasOwn(endToEnd, name)));
}

function headFrom(
  request: CacheRequest,
  { status, statusText = "" }: Pick<Incoming, "status" | "statusText">,
  headers: Record<string, string>,
  receivedAt: number,
): Head {
  const { resource, identity } = request;
  const vary = headers.vary?.toLowerCase() ?? "";
  const variant = request.variantUnder(vary);
  return { resource, identity, vary, variant, status, statusText, headers, receivedAt };
}

export function headOf(request: CacheRequest, incoming: Incoming, wallNow: number): Head {
  return headFrom(request, incoming, reusableHeaders(incoming), wallNow);
}

export function withBody(head: Head, body: Uint8Array): Entry {
  const headers = { ...head.headers };
  // fetch hands over a coding that it does not know as it came, so that one stays declared.
  if (KNOWN_CODINGS.test(headers["content-encoding"] ?? "")) delete headers["content-encoding"];
  if ("content-length" in headers) headers["content-length"] = String(body.length);
  return { ...head, headers, body };
}

/** `entry` as a 304 has renewed it. */
export function renewed(
  entry: Entry,
  request: CacheRequest,
  notModified: Incoming,
  wallNow: number,
): Entry {
  const { age: _age, date: _date, ...kept } = entry.headers;
  const updates = reusableHeaders(notModified);
  for (const name of OF_THE_BODY) delete updates[name];
  return { ...headFrom(request, entry, { ...kept, ...updates }, wallNow), body: entry.body };
}

export function answers(head: Head, request: CacheRequest): boolean {
  return head.identity === request.identity && head.variant === request.variantUnder(head.vary);
}

/** The headers that ask whether `head` still holds, if it has a validator. */
export function conditionsFor({ headers }: Head): Record<string, string> | undefined {
  const { etag, "last-modified": lastModified } = headers;
  if (!etag && !lastModified) return undefined;
  return {
    ...(etag && { "if-none-match": etag }),
    ...(lastModified && { "if-modified-since": lastModified }),
  };
}

/** A copy that its receiver may change. */
export function copyOf(entry: Entry, extraHeaders: StoredResponse["headers"]): StoredResponse {
  const { status, statusText, headers, body } = entry;
  return { status, statusText, headers: { ...headers, ...extraHeaders }, body: body.slice() };
}
