import { isHttp } from "@yoink/core/internal";
import { resolveLocation } from "../redirects.js";

// The rules of "HTTP-redirect fetch" in the Fetch standard, with the errors that Node gives.

const MAX_REDIRECTS = 20;
const BODY_HEADERS = [
  "content-encoding",
  "content-language",
  "content-location",
  "content-type",
  "content-length",
];
const ORIGIN_HEADERS = ["authorization", "proxy-authorization", "cookie", "host"];

interface Redirected {
  readonly url: URL;
  /** Upper case. */
  readonly method: string;
  readonly hasStreamedBody: boolean;
  /** How many redirects led to it. */
  readonly redirects: number;
}

export interface FetchRedirect {
  readonly url: URL;
  /** It also loses its body. */
  readonly becomesGet: boolean;
  readonly droppedHeaders: string[];
}

/** How fetch would follow a redirect. Throws what it gives as the cause of its failure. */
export function fetchRedirect(from: Redirected, status: number, location: string): FetchRedirect {
  const url = resolveLocation(location, from.url);
  if (url === undefined)
    throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL" });
  if (!isHttp(url)) throw new Error("URL scheme must be a HTTP(S) scheme");
  if (from.redirects >= MAX_REDIRECTS) throw new Error("redirect count exceeded");
  if (url.username || url.password)
    throw new Error('cross origin not allowed for request mode "cors"');
  if (status !== 303 && from.hasStreamedBody)
    throw new Error("a streamed body cannot be sent again");

  const { method } = from;
  const becomesGet =
    status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST";
  const droppedHeaders = [
    ...(becomesGet ? BODY_HEADERS : []),
    ...(url.origin === from.url.origin ? [] : ORIGIN_HEADERS),
  ];
  return { url, becomesGet, droppedHeaders };
}
