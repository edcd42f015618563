import { hostOf } from "@yoink/core/internal";
import type { Start } from "../urls.js";
import type { Entry } from "./host-queue.js";
import type { Result } from "./line.js";

const MAX_REDIRECTS = 20;

/** Where the crawl may go, and the credentials that its starting URLs came with. */
export class Scope {
  readonly #followsExternal: boolean;
  readonly #hosts = new Set<string>();
  /** By origin, so that a password goes to no other site, and never from https to http. */
  readonly #authorizations = new Map<string, string>();

  constructor(followsExternal: boolean) {
    this.#followsExternal = followsExternal;
  }

  get spansHosts(): boolean {
    return this.#followsExternal || this.#hosts.size > 1;
  }

  addStart({ url, authorization }: Start): void {
    this.#hosts.add(hostOf(url));
    if (authorization) this.#authorizations.set(url.origin, authorization);
  }

  includes(url: URL): boolean {
    return this.#followsExternal || this.#hosts.has(hostOf(url));
  }

  credentialsFor({ origin }: URL): { authorization?: string } {
    const authorization = this.#authorizations.get(origin);
    return authorization ? { authorization } : {};
  }

  /** Why a redirect is not followed. Where a starting URL leads becomes a starting host. */
  judgeRedirect(from: Entry, target: URL): Pick<Result, "skipped" | "error"> | undefined {
    let hops = 0;
    for (let step: Entry | undefined = from; step; step = step.via) {
      if (++hops > MAX_REDIRECTS) return { error: `more than ${MAX_REDIRECTS} redirects` };
    }
    if (from.depth === 0) this.#hosts.add(hostOf(target));
    return this.includes(target) ? undefined : { skipped: "redirect to another host" };
  }
}
