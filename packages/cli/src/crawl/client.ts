import { createFetch, type Yoink } from "@yoink/fetch";
import { FetchReply, locationOf, resolveLocation } from "@yoink/http/internal";

/** Counts one call's attempts, and its time in yoink's queue before each. */
export class Trace {
  attempts = 0;
  /** Set when the last answer was a redirect. `target` is undefined if it names no URL. */
  redirect: { target: URL | undefined } | undefined = undefined;
  readonly #onFirstSend: () => void;
  #waitedMs = 0;
  #waitingSince: number | undefined = performance.now();

  constructor(onFirstSend: () => void) {
    this.#onFirstSend = onFirstSend;
  }

  onSend(): void {
    this.#waitedMs = this.waitedMs;
    this.#waitingSince = undefined;
    if (++this.attempts === 1) this.#onFirstSend();
  }

  onAnswer(): void {
    this.#waitingSince = performance.now();
  }

  get waitedMs(): number {
    const now = performance.now();
    return this.#waitedMs + now - (this.#waitingSince ?? now);
  }
}

type TracedInit = RequestInit & { trace?: Trace };
export type Client = (url: URL, init: TracedInit) => Promise<Response>;

/**
 * The fetch adapter, over a fetch that sees every attempt. What comes without a trace is yoink's
 * own request for a robots.txt.
 */
export function createClient(
  yoink: Yoink,
  onRobots: (url: URL, answer: Promise<Response>) => void,
): Client {
  return createFetch(yoink, async (input, { trace, ...init }: TracedInit = {}) => {
    const url = new URL(String(input));
    const answer = fetch(url, init);
    if (trace === undefined) {
      onRobots(url, answer);
      return answer;
    }
    trace.onSend();
    return keepRedirect(await answer.finally(() => trace.onAnswer()), url, trace);
  });
}

/**
 * A page's redirect is for the frontier to follow, so the adapter must not see its Location.
 * `redirect: "manual"` would also stop it following a robots.txt that has moved to another host.
 */
function keepRedirect(response: Response, url: URL, trace: Trace): Response {
  const location = locationOf(new FetchReply(response));
  trace.redirect = location === undefined ? undefined : { target: resolveLocation(location, url) };
  if (location === undefined) return response;
  response.body?.cancel().catch(() => {});
  const headers = new Headers(response.headers);
  headers.delete("location");
  return new Response(null, { status: response.status, headers });
}
