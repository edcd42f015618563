import { resolveLocation } from "@yoink/http/internal";
import { AxiosHeaders } from "axios";
import { type Config, isOneShot } from "../config.js";
import { basicAuthOf, basicAuthorization, retarget, withoutUserinfo } from "../hop.js";

const MAX_REDIRECTS = 20;
const BODY_HEADERS = [
  "content-encoding",
  "content-language",
  "content-length",
  "content-location",
  "content-type",
];
const ORIGIN_HEADERS = ["authorization", "proxy-authorization", "cookie", "host"];

/**
 * The request after a redirect, by fetch's rules. `count` includes this redirect. Throws what
 * fetch gives as the cause of its failure.
 */
export function redirect(
  from: Config,
  fromUrl: URL,
  status: number,
  location: string,
  count: number,
): { request: Config; url: URL } {
  const url = resolveLocation(location, withoutUserinfo(fromUrl));
  if (!url) throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL" });
  if (url.protocol !== "http:" && url.protocol !== "https:") {
    throw new Error("URL scheme must be a HTTP(S) scheme");
  }
  if (count > MAX_REDIRECTS) throw new Error("redirect count exceeded");
  if (url.username || url.password) throw new Error("URL cannot contain credentials");
  if (status !== 303 && isOneShot(from.data)) throw new Error("a stream cannot be sent again");

  const request: Config = { ...from, headers: new AxiosHeaders(from.headers) };
  request.onUploadProgress = undefined;
  retarget(request, url);

  const method = from.method?.toUpperCase();
  const becomesGet =
    status === 303 ? method !== "GET" && method !== "HEAD" : status <= 302 && method === "POST";
  if (becomesGet) {
    request.method = "get";
    request.data = undefined;
    request.headers.delete(BODY_HEADERS);
  }

  if (url.origin !== fromUrl.origin) {
    request.auth = undefined;
    request.headers.delete(ORIGIN_HEADERS);
  } else if (!from.auth) {
    const inUrl = basicAuthOf(from, fromUrl);
    if (inUrl) request.headers.set("Authorization", basicAuthorization(inUrl), true);
  }
  return { request, url };
}
