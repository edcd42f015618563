import { crawlerName, firstWord, productToken } from "./agent.js";
import { badDelayWarning, parseCrawlDelayMs } from "./crawl-delay.js";
import { canonicalPattern } from "./escapes.js";
import type { Rule } from "./match.js";

/** A run of User-agent lines, and what follows them. */
export interface Group {
  /** Shared with the next group when only a Crawl-delay stands between them. */
  readonly rules: Rule[];
  delayMs: number | undefined;
}

export interface Groups {
  readonly byName: Map<string, Group[]>;
  /** Groups whose name is more than a product token, under that token: `foo` for `Foo Bar`. */
  readonly byToken: Map<string, Group[]>;
  readonly warnings: string[];
}

const FIELD = "(user[- _]?agent)|(allow)|(diss?all?ow)|crawl[- _]?delay";
// The colon may be missing if a single word follows.
const SEPARATOR = String.raw`[ \t]*:|[ \t]+(?=[^\s#:]+[ \t]*(?:[#\r\n]|$))`;
const RECORD = new RegExp(
  String.raw`(?:^|[\r\n])[ \t\u00a0]*(?:${FIELD})(?:${SEPARATOR})([^#\r\n]*)`,
  "gi",
);

export function readGroups(text: string): Groups {
  const groups: Groups = { byName: new Map(), byToken: new Map(), warnings: [] };
  const warnings = new Map<string, string>();
  let group: Group | undefined;
  let sawRule = false;
  let sawDelay = false;

  for (const record of text.matchAll(RECORD)) {
    const value = record[4]?.trim() ?? "";
    if (record[1]) {
      // RFC 9309 lets only a rule end the run. Authors mean a delay for the lines above it alone.
      if (!group || sawRule) group = { rules: [], delayMs: undefined };
      else if (sawDelay) group = { rules: group.rules, delayMs: undefined };
      sawRule = sawDelay = false;
      enrol(groups, crawlerName(value), group);
    } else if (!group) {
      warnings.set("orphan", "Lines before the first User-agent line are ignored.");
    } else if (record[2] || record[3]) {
      sawRule = true;
      // Every path begins with "/", so no other pattern could match.
      if (value[0] !== "/" && value[0] !== "*") continue;
      group.rules.push({ pattern: canonicalPattern(value), allow: Boolean(record[2]) });
    } else {
      sawDelay = true;
      const delayMs = parseCrawlDelayMs(value);
      if (delayMs !== undefined) group.delayMs = Math.max(group.delayMs ?? 0, delayMs);
      else if (!warnings.has("delay")) warnings.set("delay", badDelayWarning(value));
    }
  }
  groups.warnings.push(...warnings.values());
  return groups;
}

/** Every group that names this crawler or, if none does, every group for `*`. */
export function groupsFor({ byName, byToken }: Groups, userAgent: string): readonly Group[] {
  const name = crawlerName(userAgent);
  const word = firstWord(name);
  return byName.get(name) ?? byName.get(word) ?? byToken.get(word) ?? byName.get("*") ?? [];
}

function enrol({ byName, byToken }: Groups, name: string, group: Group): void {
  const token = productToken(name);
  if (name !== "") append(byName, token === "*" ? token : name, group);
  if (token !== "" && token !== name) append(byToken, token, group);
}

function append(index: Map<string, Group[]>, key: string, group: Group): void {
  const listed = index.get(key);
  if (!listed) index.set(key, [group]);
  else if (listed.at(-1) !== group) listed.push(group);
}
