import { fetchRedirect } from "@yoink/http/internal";
import { type FetchCall, hasOwnBody, isStream } from "./call.js";
import { referrerAfter } from "./referrer.js";

/** The call that follows a redirect, after `redirects` earlier ones. Throws where fetch would. */
export function redirected(
  call: FetchCall,
  response: Response,
  location: string,
  redirects: number,
): FetchCall {
  const method = call.init.method?.toUpperCase() ?? "GET";
  const hasStreamedBody = isStream(call.init.body) || hasOwnBody(call);
  try {
    const { url, becomesGet, droppedHeaders } = fetchRedirect(
      { url: call.url, method, hasStreamedBody, redirects, mode: call.init.mode },
      response.status,
      location,
    );
    const headers = new Headers(call.init.headers);
    for (const name of droppedHeaders) headers.delete(name);
    return {
      url,
      request: undefined,
      init: {
        ...call.init,
        headers,
        ...referrerAfter(call, response),
        ...(becomesGet && { method: "GET", body: null }),
      },
    };
  } catch (cause) {
    throw new TypeError("fetch failed", { cause });
  }
}
