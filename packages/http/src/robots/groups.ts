import { crawlerName, firstWord, productToken } from "./agent.js";
import { badDelayWarning, parseCrawlDelayMs } from "./crawl-delay.js";
import { canonicalPattern } from "./escapes.js";
import { type RuleRange, type RuleTable, RuleTableBuilder } from "./rule-table.js";
import { SLICE_CHARS, type Slices } from "./slices.js";

/** A run of User-agent lines, and what follows them. */
export interface Group {
  /** Shared with the next group when only a Crawl-delay stands between them. */
  readonly rules: RuleRange;
  delayMs?: number;
}

interface Names {
  readonly byName: Map<string, Group[]>;
  /** Groups whose name is more than a product token, under that token: `foo` for `Foo Bar`. */
  readonly byToken: Map<string, Group[]>;
}

export interface Groups extends Names {
  readonly table: RuleTable;
  readonly warnings: string[];
}

const FIELD = "(user[- _]?agent)|(allow)|(diss?all?ow)|crawl[- _]?delay";
// The colon may be missing if a single word follows.
const SEPARATOR = String.raw`[ \t]*:|[ \t]+(?=[^\s#:]+[ \t]*(?:[#\r\n]|$))`;
const RECORD = new RegExp(
  String.raw`(?:^|[\r\n])[ \t\u00a0]*(?:${FIELD})(?:${SEPARATOR})([^#\r\n]*)`,
  "gi",
);

export function* readGroups(text: string): Slices<Groups> {
  const names: Names = { byName: new Map(), byToken: new Map() };
  const rules = new RuleTableBuilder();
  const warnings = new Map<string, string>();
  let group: Group | undefined;
  let sawRule = false;
  let sawDelay = false;
  let sliceStart = 0;

  for (const record of text.matchAll(RECORD)) {
    if (record.index - sliceStart > SLICE_CHARS) {
      sliceStart = record.index;
      yield;
    }
    const value = record[4]?.trim() ?? "";
    if (record[1]) {
      // RFC 9309 lets only a rule end the run. Authors mean a delay for the lines above it alone.
      if (!group || sawRule) group = { rules: { from: rules.size, to: rules.size } };
      else if (sawDelay) group = { rules: group.rules };
      sawRule = sawDelay = false;
      enrol(names, crawlerName(value), group);
    } else if (!group) {
      warnings.set("orphan", "Lines before the first User-agent line are ignored.");
    } else if (record[2] || record[3]) {
      sawRule = true;
      // Every path begins with "/", so no other pattern could match.
      if (value[0] !== "/" && value[0] !== "*") continue;
      rules.add({ pattern: canonicalPattern(value), allow: Boolean(record[2]) });
      group.rules.to = rules.size;
    } else {
      sawDelay = true;
      const delayMs = parseCrawlDelayMs(value);
      if (delayMs !== undefined) group.delayMs = Math.max(group.delayMs ?? 0, delayMs);
      else if (!warnings.has("delay")) warnings.set("delay", badDelayWarning(value));
    }
  }
  return { ...names, table: rules.finish(), warnings: [...warnings.values()] };
}

/** Every group that names this crawler or, if none does, every group for `*`. */
export function groupsFor({ byName, byToken }: Names, userAgent: string): readonly Group[] {
  const name = crawlerName(userAgent);
  const word = firstWord(name);
  return byName.get(name) ?? byName.get(word) ?? byToken.get(word) ?? byName.get("*") ?? [];
}

/** The rules of these groups, each once, with neighbouring ranges joined. */
export function rangesOf(groups: readonly Group[]): RuleRange[] {
  const ranges: RuleRange[] = [];
  let last: RuleRange | undefined;
  for (const { rules } of groups) {
    if (last && rules.from <= last.to) {
      last.to = rules.to;
    } else {
      last = { from: rules.from, to: rules.to };
      ranges.push(last);
    }
  }
  return ranges;
}

function enrol({ byName, byToken }: Names, name: string, group: Group): void {
  const token = productToken(name);
  if (name !== "") append(byName, token === "*" ? token : name, group);
  if (token !== "" && token !== name) append(byToken, token, group);
}

function append(index: Map<string, Group[]>, key: string, group: Group): void {
  const listed = index.get(key);
  if (!listed) index.set(key, [group]);
  else if (listed.at(-1) !== group) listed.push(group);
}
