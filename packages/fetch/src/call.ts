import { type HeaderRecord, parseUrl } from "@yoink/http/internal";

export type FetchInput = Parameters<typeof fetch>[0];
type Body = RequestInit["body"];

/** A call to fetch, copied at once as fetch itself would, since it may be sent much later. */
export interface FetchCall {
  readonly url: URL;
  /** The caller's Request while the URL is still its own, as it may carry what we cannot read. */
  readonly request: Request | undefined;
  readonly init: RequestInit;
}

/** What a Request passes on to a hop or to `init`, apart from its body. */
const CARRIED = [
  "method",
  "headers",
  "signal",
  "redirect",
  "referrer",
  "referrerPolicy",
  "mode",
  "credentials",
  "cache",
  "integrity",
  "keepalive",
] as const;
const OF_INIT = [...CARRIED, "body", "duplex", "dispatcher", "priority"];

export function isRequest(input: unknown): input is Request {
  return typeof (input as Request | undefined)?.url === "string" && "bodyUsed" in (input as object);
}

export function urlOf(input: FetchInput): URL | undefined {
  const page =
    (globalThis as { document?: { baseURI: string } }).document?.baseURI ??
    (globalThis as { location?: URL }).location?.href;
  const url = parseUrl(
    isRequest(input) ? input.url : String(input),
    page === undefined ? undefined : parseUrl(page),
  );
  // fetch refuses these itself, so they need no token.
  return url?.username || url?.password ? undefined : url;
}

export function isStream(body: Body): boolean {
  return (
    typeof body === "object" &&
    body !== null &&
    (Symbol.asyncIterator in body || "getReader" in body)
  );
}

function copyMembers(into: Record<string, unknown>, from: object, names: readonly string[]): void {
  for (const name of names) {
    const value = (from as Record<string, unknown>)[name];
    if (value !== undefined) into[name] = value;
  }
}

function isPlain(value: object): boolean {
  return Object.getPrototypeOf(value) === Object.prototype;
}

function copyBody(body: Body): Body {
  if (body instanceof ArrayBuffer) return body.slice(0);
  if (ArrayBuffer.isView(body))
    return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (body instanceof URLSearchParams) return new URLSearchParams(body);
  if (!(body instanceof FormData)) return body;
  const copy = new FormData();
  for (const [name, value] of body) copy.append(name, value);
  return copy;
}

export function snapshot(url: URL, input: FetchInput, given: RequestInit | undefined): FetchCall {
  const request = isRequest(input) ? input : undefined;
  const members: Record<string, unknown> = {};
  if (request) {
    copyMembers(members, request, CARRIED);
    // fetch forgets a Request's referrer when `init` has anything to say.
    if (given && OF_INIT.some((name) => Reflect.get(given, name) !== undefined))
      Object.assign(members, { referrer: "about:client", referrerPolicy: "" });
    // Node 20 and 22 keep a Request's dispatcher under a symbol.
    const slot = Object.getOwnPropertySymbols(request).find(
      ({ description }) => description === "dispatcher",
    );
    if (slot) copyMembers(members, { dispatcher: Reflect.get(request, slot) }, ["dispatcher"]);
  }
  if (given)
    copyMembers(
      members,
      given,
      isPlain(given) ? Object.keys(given) : [...Object.keys(given), ...OF_INIT],
    );

  const init: RequestInit = members;
  if (init.headers)
    init.headers = isPlain(init.headers)
      ? { ...(init.headers as Record<string, string>) }
      : new Headers(init.headers);
  if (typeof init.body === "object") init.body = copyBody(init.body);
  return { url, request, init };
}

/**
 * A Request shows every body as a stream, and can be sent once. But only a true stream is refused
 * in `no-cors` mode, so anything else is read back into bytes that can be sent again.
 */
export function bytesOf(request: Request): Promise<ArrayBuffer> | undefined {
  try {
    return new Request(request, { method: "POST", mode: "no-cors", signal: null }).arrayBuffer();
  } catch {
    return undefined;
  }
}

export function hasOwnBody({ request, init }: FetchCall): boolean {
  return (init.body ?? null) === null && (request?.body ?? null) !== null;
}

export function headersOf({ headers }: RequestInit): Headers | HeaderRecord {
  if (headers === undefined) return {};
  if (headers instanceof Headers) return headers;
  return Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name.toLowerCase(), String(value)]),
  );
}
