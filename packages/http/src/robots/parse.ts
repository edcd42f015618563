import { decodeRobots, limitRobotsText } from "./decode.js";
import { canonicalPath, plainPathOf } from "./escapes.js";
import { type Groups, groupsFor, rangesOf, readGroups } from "./groups.js";
import { allowsIfQuick, allowsInSlices } from "./match.js";
import type { RuleRange } from "./rule-table.js";
import { atOnce, type Slices } from "./slices.js";

export { decodeRobots, MAX_ROBOTS_BYTES } from "./decode.js";

/** One origin's robots.txt. `userAgent` is a product token or a whole User-Agent. */
export interface RobotsRules {
  /** `url` may be relative. The rules say nothing of another origin's URL, so it is allowed. */
  isAllowed(url: string | URL, userAgent: string): boolean;
  crawlDelayMs(userAgent: string): number | undefined;
}

export interface RobotsReading extends RobotsRules {
  /** One short line for each kind of mistake in the file. */
  readonly warnings: readonly string[];
  /** Undefined where the answer would hold up the event loop. */
  isAllowedIfQuick(url: URL, userAgent: string): boolean | undefined;
  isAllowedInSlices(url: URL, userAgent: string): Slices<boolean>;
}

/** Most origins have no rules, and they all share this. */
const NO_RULES: RobotsReading = Object.freeze({
  isAllowed: () => true,
  isAllowedIfQuick: () => true,
  // biome-ignore lint/correctness/useYield: there is no work to divide.
  *isAllowedInSlices() {
    return true;
  },
  crawlDelayMs: () => undefined,
  warnings: Object.freeze([]),
});

/** A byte order mark: whole, cut short, or read as Latin-1. */
const LEADING_MARK = /^(?:\ufeff|\ufffd|\u00ef\u00bb\u00bf){1,4}/;
/** Many sites answer every path with a page, whose text may even quote a robots.txt. */
const HTML_PAGE = /^\s*(?:<[?!][^>]*>\s*){0,8}<(?:!doctype\s+html|html|head|body)\b/i;
const SNIFFED_CHARS = 2048;

/** Reads a robots.txt as RFC 9309 says, with Crawl-delay. No content makes it throw. */
export function parseRobots(
  bytesOrText: string | ArrayBuffer | ArrayBufferView,
  robotsUrl: string | URL,
): RobotsRules {
  if (!URL.canParse(String(robotsUrl))) {
    throw new TypeError("robotsUrl must be absolute, such as https://example.com/robots.txt.");
  }
  return readRobots(textOf(bytesOrText), robotsUrl);
}

/** `text` is what `decodeRobots` returned. */
export function readRobots(text: string, robotsUrl: string | URL): RobotsReading {
  return atOnce(readRobotsInSlices(text, robotsUrl));
}

export function* readRobotsInSlices(text: string, robotsUrl: string | URL): Slices<RobotsReading> {
  const body = text.replace(LEADING_MARK, "");
  if (body === "" || HTML_PAGE.test(body.slice(0, SNIFFED_CHARS))) return NO_RULES;
  const groups = yield* readGroups(body);
  if (saysAnything(groups)) return new ParsedRobots(groups, originOf(new URL(robotsUrl)));
  return groups.warnings.length === 0 ? NO_RULES : { ...NO_RULES, warnings: groups.warnings };
}

/** What a file says to one crawler. */
interface Terms {
  readonly userAgent: string;
  readonly ranges: readonly RuleRange[];
  readonly delayMs: number | undefined;
}

class ParsedRobots implements RobotsReading {
  readonly warnings: readonly string[];
  readonly #groups: Groups;
  readonly #origin: string;
  /** A program mostly asks under one name. */
  #lastTerms: Terms | undefined = undefined;

  constructor(groups: Groups, origin: string) {
    this.warnings = groups.warnings;
    this.#groups = groups;
    this.#origin = origin;
  }

  isAllowed(url: string | URL, userAgent = "*"): boolean {
    const target = url instanceof URL ? url : new URL(url, this.#origin);
    return (
      this.isAllowedIfQuick(target, userAgent) ?? atOnce(this.isAllowedInSlices(target, userAgent))
    );
  }

  isAllowedIfQuick(url: URL, userAgent: string): boolean | undefined {
    const path = ruledPath(url, this.#origin);
    if (path === undefined) return true;
    return allowsIfQuick(this.#groups.table, this.#termsFor(userAgent).ranges, path);
  }

  *isAllowedInSlices(url: URL, userAgent: string): Slices<boolean> {
    const path = ruledPath(url, this.#origin);
    if (path === undefined) return true;
    return yield* allowsInSlices(this.#groups.table, this.#termsFor(userAgent).ranges, path);
  }

  crawlDelayMs(userAgent = "*"): number | undefined {
    return this.#termsFor(userAgent).delayMs;
  }

  #termsFor(userAgent: string): Terms {
    if (this.#lastTerms?.userAgent === userAgent) return this.#lastTerms;
    const groups = groupsFor(this.#groups, userAgent);
    let longestMs: number | undefined;
    for (const { delayMs } of groups) {
      if (delayMs !== undefined) longestMs = Math.max(longestMs ?? 0, delayMs);
    }
    this.#lastTerms = { userAgent, ranges: rangesOf(groups), delayMs: longestMs };
    return this.#lastTerms;
  }
}

function saysAnything({ table, byName }: Groups): boolean {
  if (table.bytes.length > 0) return true;
  return [...byName.values()].some((named) => named.some(({ delayMs }) => delayMs !== undefined));
}

/** Undefined for a URL that no rule can forbid: another origin's, or the file's own. */
function ruledPath(url: URL, origin: string): string | undefined {
  const path =
    plainPathOf(url.href, origin) ?? (originOf(url) === origin ? canonicalPath(url) : undefined);
  return path === "/robots.txt" ? undefined : path;
}

function originOf({ protocol, hostname, port }: URL): string {
  return `${protocol}//${hostname.replace(/\.$/, "")}${port && `:${port}`}`;
}

function textOf(input: string | ArrayBuffer | ArrayBufferView): string {
  if (typeof input === "string") return limitRobotsText(input);
  if (ArrayBuffer.isView(input)) {
    return decodeRobots(new Uint8Array(input.buffer, input.byteOffset, input.byteLength));
  }
  if (typeof input?.byteLength === "number") return decodeRobots(new Uint8Array(input));
  throw new TypeError("A robots.txt must be given as a string, a Uint8Array or an ArrayBuffer.");
}
