import { resolveLocation } from "@yoink/http/internal";
import { type FetchCall, hasOwnBody, isStream } from "./call.js";

// The rules of "HTTP-redirect fetch" in the Fetch standard, and the errors that Node gives.

const MAX_REDIRECTS = 20;
const BODY_HEADERS = [
  "content-encoding",
  "content-language",
  "content-location",
  "content-type",
  "content-length",
];
const ORIGIN_HEADERS = ["authorization", "proxy-authorization", "cookie", "host"];

function failure(why: string): TypeError {
  return new TypeError("fetch failed", { cause: new Error(why) });
}

/** The call that follows a redirect, after `redirects` earlier ones. Throws where fetch would. */
export function redirected(
  call: FetchCall,
  status: number,
  location: string,
  redirects: number,
): FetchCall {
  const url = resolveLocation(location, call.url);
  if (url === undefined) throw failure("Invalid URL");
  if (url.protocol !== "http:" && url.protocol !== "https:")
    throw failure("URL scheme must be a HTTP(S) scheme");
  if (redirects === MAX_REDIRECTS) throw failure("redirect count exceeded");
  if (url.username || url.password)
    throw failure('cross origin not allowed for request mode "cors"');
  if (status !== 303 && (isStream(call.init.body) || hasOwnBody(call)))
    throw failure("a streamed body cannot be sent again");

  const headers = new Headers(call.init.headers);
  const init = { ...call.init, headers };
  const method = init.method?.toUpperCase() ?? "GET";
  const becomesGet =
    status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST";
  if (becomesGet) {
    init.method = "GET";
    init.body = null;
    for (const name of BODY_HEADERS) headers.delete(name);
  }
  if (url.origin !== call.url.origin) for (const name of ORIGIN_HEADERS) headers.delete(name);
  return { url, request: undefined, init };
}
