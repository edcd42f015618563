import robotsParser from "robots-parser";
import { allowsByIndex } from "./match-indexed.js";
import {
  candidatesFor,
  lengthOf,
  type Rule,
  type RuleRange,
  type RuleTable,
  ruleAt,
  writeAscii,
} from "./rule-table.js";
import { atOnce, SLICE_CHARS, type Slices } from "./slices.js";

/** Far more than servers accept in a URL. It bounds the index's memory. */
const MAX_PATH_CHARS = 128 * 1024;

/**
 * robots-parser may take a step per pattern character per path character. Beyond this many,
 * indexing the path is quicker.
 */
const MAX_PARSER_STEPS = 100_000;
/** What it costs robots-parser to read one rule, in such steps. */
const STEPS_PER_RULE = 400;
/** This many rules that may match are more than a slice of work, however short they are. */
const MAX_QUICK_RULES = 1_000;

const STAND_IN_ORIGIN = "http://robots.invalid";
/** Makes the whole path a query, which a URL parser leaves as it is, even a final "?". */
const STAND_IN_PREFIX = "/?";

const SCRATCH = new Uint8Array(256);
const scratchViews = Array.from(SCRATCH, (_, length) => SCRATCH.subarray(0, length));

/** Making an array for each check would cost as much as the check. */
const scratchOf = (length: number): Uint8Array => scratchViews[length] ?? new Uint8Array(length);

/**
 * Whether the rules allow a canonical path: the longest match wins, and Allow wins a tie.
 * Undefined where the answer would take more than a slice of work.
 */
export function allowsIfQuick(
  table: RuleTable,
  ranges: readonly RuleRange[],
  wholePath: string,
): boolean | undefined {
  const path = wholePath.slice(0, MAX_PATH_CHARS);
  const pathBytes = writeAscii(path, scratchOf(path.length), 0);
  const candidates = candidatesFor(table, ranges, pathBytes, MAX_QUICK_RULES);
  if (candidates.length === 0) return true;
  let chars = 0;
  for (const candidate of candidates) chars += lengthOf(table, candidate);
  if (STEPS_PER_RULE * candidates.length + chars * path.length <= MAX_PARSER_STEPS) {
    const rules = candidates.map((candidate) => ruleAt(table, candidate));
    return rules.every((rule) => rule.allow) || allowsByParser(rules, path);
  }
  if (candidates.length === MAX_QUICK_RULES || chars + path.length > SLICE_CHARS) return undefined;
  return atOnce(allowsByIndex(table, candidates, pathBytes));
}

export function* allowsInSlices(
  table: RuleTable,
  ranges: readonly RuleRange[],
  wholePath: string,
): Slices<boolean> {
  const path = wholePath.slice(0, MAX_PATH_CHARS);
  const pathBytes = writeAscii(path, new Uint8Array(path.length), 0);
  const candidates = candidatesFor(table, ranges, pathBytes, Infinity);
  yield;
  return yield* allowsByIndex(table, candidates, pathBytes);
}

export function allowsByParser(rules: readonly Rule[], path: string): boolean {
  const lines = rules.map(
    ({ allow, pattern }) => `${allow ? "allow" : "disallow"}:${STAND_IN_PREFIX}${pattern}`,
  );
  const robots = robotsParser(`${STAND_IN_ORIGIN}/robots.txt`, `user-agent:*\n${lines.join("\n")}`);
  return robots.isAllowed(STAND_IN_ORIGIN + STAND_IN_PREFIX + path) !== false;
}
