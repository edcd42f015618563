import { AsyncResource } from "node:async_hooks";
import { setImmediate, setTimeout } from "node:timers";
import { type Call, readHeader, resolveLocation } from "@yoink/http/internal";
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
  /** fetch follows from the headers, within the same turn of the event loop. */
  readonly #byTarget = new Map<string, Call[]>();
  /** An interceptor follows from inside the redirect's last callback. */
  #ending: { origin: string; call: Call } | undefined;

  /** The call that was just redirected to `url`, if any. */
  claim(url: URL): Call | undefined {
    const ending = this.#ending;
    if (ending && ending.origin === url.origin) {
      this.#ending = undefined;
      return ending.call;
    }
    return this.#byTarget.size === 0 ? undefined : this.#byTarget.get(keyOf(url))?.shift();
  }

  /** Hands a redirect to its caller, and looks out for the next hop for as long as it can come. */
  handOver(reply: HeldReply, caller: Caller, from: URL, call: Call, isFetch: boolean): void {
    const location = readHeader(reply.headers, "location");
    const target = location ? resolveLocation(location, from) : undefined;
    if (target && isFetch) this.#expectThisTurn(target, call);
    if (target) this.#expectAtEnd(reply, target, call);
    reply.handOver(caller);

    if (reply.isOpen && (caller.handler as Follower).location) {
      setTimeout(() => reply.cutShort(), IGNORED_BODY_GRACE_MS).unref();
    }
  }

  #expectThisTurn(target: URL, call: Call): void {
    if (this.#byTarget.size === 0) setImmediate(() => this.#byTarget.clear());
    const key = keyOf(target);
    const calls = this.#byTarget.get(key) ?? [];
    calls.push(call);
    this.#byTarget.set(key, calls);
  }

  #expectAtEnd(reply: HeldReply, { origin }: URL, call: Call): void {
    // Bound, or the next hop would run in the context of whichever call opened the socket.
    reply.aroundEnd = AsyncResource.bind((end: () => void) => {
      this.#ending = { origin, call };
      try {
        end();
      } finally {
        this.#ending = undefined;
      }
    });
  }
}

function keyOf(url: URL): string {
  return url.origin + url.pathname + url.search;
}
