import robotsParser from "robots-parser";
import { PathIndex } from "./path-index.js";

export interface Rule {
  /** In canonical spelling. Its length is its precedence. */
  readonly pattern: string;
  readonly allow: boolean;
}

/**
 * robots-parser may take a step per pattern character per path character. This many steps are
 * about a millisecond.
 */
const MAX_PARSER_STEPS = 200_000;
/** What it costs robots-parser to read one rule, in such steps. */
const STEPS_PER_RULE = 400;

const STAND_IN_ORIGIN = "http://robots.invalid";
/** Makes the whole path a query, which a URL parser leaves as it is, even a final "?". */
const STAND_IN_PREFIX = "/?";

/** Whether the rules allow a canonical path: the longest match wins, and Allow wins a tie. */
export function allows(ruleLists: readonly (readonly Rule[])[], path: string): boolean {
  const candidates: Rule[] = [];
  let steps = 0;
  for (const rules of ruleLists) {
    for (const rule of rules) {
      if (!startsAlike(rule.pattern, path)) continue;
      candidates.push(rule);
      steps += STEPS_PER_RULE + rule.pattern.length * path.length;
    }
  }
  if (candidates.every((rule) => rule.allow)) return true;
  return steps <= MAX_PARSER_STEPS ? askParser(candidates, path) : askIndex(candidates, path);
}

export function askParser(rules: readonly Rule[], path: string): boolean {
  const lines = rules.map(
    ({ allow, pattern }) => `${allow ? "allow" : "disallow"}:${STAND_IN_PREFIX}${pattern}`,
  );
  const robots = robotsParser(`${STAND_IN_ORIGIN}/robots.txt`, `user-agent:*\n${lines.join("\n")}`);
  return robots.isAllowed(STAND_IN_ORIGIN + STAND_IN_PREFIX + path) !== false;
}

/** The same answer as `askParser`, in time that adds the sizes of rules and path, not multiplies. */
export function askIndex(rules: readonly Rule[], path: string): boolean {
  let index: PathIndex | undefined;
  const indexed = (): PathIndex => {
    index ??= new PathIndex(path);
    return index;
  };
  let bestRank = -1;
  let allowed = true;
  for (const { pattern, allow } of rules) {
    const rank = pattern.length * 2 + Number(allow);
    if (rank <= bestRank || !matches(pattern, path, indexed)) continue;
    bestRank = rank;
    allowed = allow;
  }
  return allowed;
}

const STAR = 0x2a;
const DOLLAR = 0x24;

/** Whether the path begins with all that the pattern has before its first `*` or `$`. */
function startsAlike(pattern: string, path: string): boolean {
  for (let at = 0; at < pattern.length; at++) {
    const code = pattern.charCodeAt(at);
    if (code === STAR || code === DOLLAR) return true;
    if (at === path.length || code !== path.charCodeAt(at)) return false;
  }
  return true;
}

/** Taking each piece between stars as early as possible never spoils a later piece. */
function matches(pattern: string, path: string, indexed: () => PathIndex): boolean {
  if (!startsAlike(pattern, path)) return false;
  const isAnchored = pattern.endsWith("$");
  const firstStar = pattern.indexOf("*");
  if (firstStar < 0) return !isAnchored || pattern.length - 1 === path.length;

  const piecesEnd = isAnchored ? pattern.lastIndexOf("*") : pattern.length;
  const tail = isAnchored ? pattern.slice(piecesEnd + 1, -1) : "";
  if (!path.endsWith(tail)) return false;
  const end = indexed().endOfPieces(pattern, firstStar, piecesEnd, firstStar);
  return end >= 0 && end <= path.length - tail.length;
}
