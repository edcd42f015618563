export interface Rule {
  /** In canonical spelling. Its length is its precedence. */
  readonly pattern: string;
  readonly allow: boolean;
}

/** The rules numbered from `from` up to, but not including, `to`. */
export interface RuleRange {
  readonly from: number;
  to: number;
}

/** A file's rules in one array: less memory than an object each, and far quicker to scan. */
export interface RuleTable {
  /** For each rule, `ALLOW` or `DISALLOW`, its pattern, then `END`. */
  readonly bytes: Uint8Array;
  /** Where each rule starts in `bytes`, and lastly where they end. */
  readonly starts: readonly number[];
  /** For each rule, the set of characters that a path needs, in `SET_WORDS` words. */
  readonly needs: Int32Array;
}

export const ALLOW = 0x41;
export const DISALLOW = 0x44;
export const END = 0x0a;
export const STAR = 0x2a;
export const DOLLAR = 0x24;
/** A bit for each printable ASCII character. */
const SET_WORDS = 3;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function toRuleTable(rules: readonly Rule[]): RuleTable {
  const starts = [0];
  let text = "";
  for (const { allow, pattern } of rules) {
    text += String.fromCharCode(allow ? ALLOW : DISALLOW) + pattern + String.fromCharCode(END);
    starts.push(text.length);
  }
  const bytes = encoder.encode(text);
  const needs = new Int32Array(rules.length * SET_WORDS);
  for (let rule = 0; rule < rules.length; rule++) {
    const end = (starts[rule + 1] as number) - 1;
    addToSet(needs, rule * SET_WORDS, bytes, (starts[rule] as number) + 1, end);
  }
  return { bytes, starts, needs };
}

/** The rules that may match: the path has all their characters and begins as they do. */
export function candidatesFor(
  { bytes, starts, needs }: RuleTable,
  ranges: readonly RuleRange[],
  path: Uint8Array,
): number[] {
  const present = new Int32Array(SET_WORDS);
  addToSet(present, 0, path, 0, path.length);
  const [lacks0 = 0, lacks1 = 0, lacks2 = 0] = present.map((word) => ~word);
  const candidates: number[] = [];
  for (const { from, to } of ranges) {
    for (let rule = from, word = from * SET_WORDS; rule < to; rule++, word += SET_WORDS) {
      if ((needs[word] as number) & lacks0 || (needs[word + 1] as number) & lacks1) continue;
      if ((needs[word + 2] as number) & lacks2) continue;
      const start = (starts[rule] as number) + 1;
      const byte = bytes[start + sharedLength(bytes, start, path)];
      if (byte === STAR || byte === DOLLAR || byte === END) candidates.push(rule);
    }
  }
  return candidates;
}

/** How much of the path the pattern at `start` spells out. A path holds no `*`, `$` or `END`. */
export function sharedLength(bytes: Uint8Array, start: number, path: Uint8Array): number {
  let length = 0;
  while (length < path.length && bytes[start + length] === path[length]) length++;
  return length;
}

function addToSet(set: Int32Array, at: number, bytes: Uint8Array, from: number, to: number): void {
  for (let index = from; index < to; index++) {
    const byte = bytes[index] as number;
    if (byte !== STAR && byte !== DOLLAR) (set[at + (byte >> 5) - 1] as number) |= 1 << (byte & 31);
  }
}

export function ruleAt({ bytes, starts }: RuleTable, rule: number): Rule {
  const start = starts[rule] as number;
  const pattern = decoder.decode(bytes.subarray(start + 1, (starts[rule + 1] as number) - 1));
  return { pattern, allow: bytes[start] === ALLOW };
}
