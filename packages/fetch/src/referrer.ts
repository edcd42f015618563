import { parseUrl } from "@yoink/http/internal";
import type { FetchCall } from "./call.js";

type Referral = Pick<RequestInit, "referrer" | "referrerPolicy">;
type Policy = NonNullable<RequestInit["referrerPolicy"]>;
type Shown = "url" | "origin" | "nothing";

/** How much of the referrer a policy shows to its own origin, to another, and on leaving TLS. */
const POLICIES: Record<Exclude<Policy, "">, [Shown, Shown, Shown]> = {
  // Node 20 takes this for the default, so fetch is left to apply it, and it is never replaced.
  "no-referrer": ["url", "origin", "nothing"],
  "no-referrer-when-downgrade": ["url", "url", "nothing"],
  origin: ["origin", "origin", "origin"],
  "origin-when-cross-origin": ["url", "origin", "origin"],
  "same-origin": ["url", "nothing", "nothing"],
  "strict-origin": ["origin", "origin", "nothing"],
  "strict-origin-when-cross-origin": ["url", "origin", "nothing"],
  "unsafe-url": ["url", "url", "url"],
};

/** A redirect may set a new policy, but what one hop has withheld no later hop gets. */
export function referrerAfter({ url, init }: FetchCall, redirect: Response): Referral {
  const referrer = init.referrer ? parseUrl(String(init.referrer)) : undefined;
  if (referrer === undefined || referrer.protocol === "about:") return {};

  const policy = init.referrerPolicy || "strict-origin-when-cross-origin";
  const [toOwn, toOther, onDowngrade] = POLICIES[policy];
  const isDowngrade = referrer.protocol === "https:" && url.protocol !== "https:";
  const shown = referrer.origin === url.origin ? toOwn : isDowngrade ? onDowngrade : toOther;
  const named = (redirect.headers.get("referrer-policy") ?? "")
    .split(",")
    .map((name) => name.trim())
    .findLast((name) => Object.hasOwn(POLICIES, name));
  return {
    referrer: { url: referrer.href, origin: `${referrer.origin}/`, nothing: "" }[shown],
    referrerPolicy: policy === "no-referrer" ? policy : ((named as Policy | undefined) ?? policy),
  };
}
