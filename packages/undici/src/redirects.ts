import { AsyncResource } from "node:async_hooks";
import { setImmediate, setTimeout } from "node:timers";
import { type Call, parseUrl, readHeader } from "@yoink/http/internal";
import type { Caller } from "./caller.js";
import type { Handler } from "./dialects.js";
import type { HeldReply } from "./reply.js";

/** How long the body of a redirect that is being followed may delay the next hop. */
const IGNORED_BODY_GRACE_MS = 100;

/** The visible side of undici's RedirectHandler. */
interface Follower {
  maxRedirections?: number;
  location?: unknown;
}

export function followsRedirects(handler: Handler): boolean {
  return ((handler as Follower).maxRedirections ?? 0) > 0;
}

/** Redirects are followed above us, so each hop comes as a new dispatch. This finds its call. */
export class RedirectLinks {
  readonly #expected = new Map<string, Call[]>();

  /** The call that was just redirected to `url`, if any. */
  claim(url: URL): Call | undefined {
    if (this.#expected.size === 0) return undefined;
    return this.#expected.get(keyOf(url))?.shift();
  }

  /** Hands a redirect to its caller, and looks out for the next hop for as long as it can come. */
  handOver(reply: HeldReply, caller: Caller, from: URL, call: Call, isFetch: boolean): void {
    const location = readHeader(reply.headers, "location");
    // fetch reads the header's bytes as UTF-8; undici's interceptor takes them as they are.
    const text = isFetch && location ? Buffer.from(location, "latin1").toString() : location;
    const target = text ? parseUrl(text, from) : undefined;
    // fetch follows from the headers, within this turn of the event loop.
    if (target && isFetch) setImmediate(this.#expect(target, call));
    if (target) this.#expectAtEnd(reply, target, call);
    reply.handOver(caller);

    if (reply.isOpen && (caller.handler as Follower).location) {
      setTimeout(() => reply.cutShort(), IGNORED_BODY_GRACE_MS).unref();
    }
  }

  /** An interceptor follows from inside the last callback, which runs in the socket's context. */
  #expectAtEnd(reply: HeldReply, target: URL, call: Call): void {
    reply.aroundEnd = AsyncResource.bind((end: () => void) => {
      const forget = this.#expect(target, call, "first");
      try {
        end();
      } finally {
        forget();
      }
    });
  }

  /** Returns a function that stops expecting. */
  #expect(target: URL, call: Call, place: "first" | "last" = "last"): () => void {
    const key = keyOf(target);
    const calls = this.#expected.get(key) ?? [];
    this.#expected.set(key, calls);
    if (place === "first") calls.unshift(call);
    else calls.push(call);
    return () => {
      const index = calls.indexOf(call);
      if (index >= 0) calls.splice(index, 1);
      if (calls.length === 0 && this.#expected.get(key) === calls) this.#expected.delete(key);
    };
  }
}

function keyOf(url: URL): string {
  return url.origin + url.pathname + url.search;
}
