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

const decoder = new TextDecoder();
const present = new Int32Array(SET_WORDS);

/** Takes a file's rules one at a time, so that the work can stop and go on. */
export class RuleTableBuilder {
  #bytes = new Uint8Array(64);
  #needs = new Int32Array(4 * SET_WORDS);
  readonly #starts = [0];

  get size(): number {
    return this.#starts.length - 1;
  }

  add({ allow, pattern }: Rule): void {
    const start = this.#starts[this.size] as number;
    const end = start + 1 + pattern.length;
    const word = this.size * SET_WORDS;
    if (end >= this.#bytes.length) this.#bytes = copyInto(new Uint8Array(2 * end), this.#bytes);
    if (word === this.#needs.length) this.#needs = copyInto(new Int32Array(2 * word), this.#needs);
    this.#bytes[start] = allow ? ALLOW : DISALLOW;
    writeAscii(pattern, this.#bytes, start + 1);
    this.#bytes[end] = END;
    addToSet(this.#needs, word, this.#bytes, start + 1, end);
    this.#starts.push(end + 1);
  }

  finish(): RuleTable {
    return {
      bytes: this.#bytes.slice(0, this.#starts[this.size]),
      starts: this.#starts,
      needs: this.#needs.slice(0, this.size * SET_WORDS),
    };
  }
}

function copyInto<Values extends Uint8Array | Int32Array>(larger: Values, values: Values): Values {
  larger.set(values);
  return larger;
}

/** For canonical text. On a short path, `TextEncoder` costs more than the rest of a check. */
export function writeAscii(text: string, bytes: Uint8Array, at: number): Uint8Array {
  for (let index = 0; index < text.length; index++) bytes[at + index] = text.charCodeAt(index);
  return bytes;
}

/** Up to `most` rules that may match: the path has all their characters and begins as they do. */
export function candidatesFor(
  { bytes, starts, needs }: RuleTable,
  ranges: readonly RuleRange[],
  path: Uint8Array,
  most: number,
): number[] {
  present[0] = present[1] = present[2] = 0;
  addToSet(present, 0, path, 0, path.length);
  const lacks0 = ~present[0];
  const lacks1 = ~present[1];
  const lacks2 = ~present[2];
  const candidates: number[] = [];
  for (const { from, to } of ranges) {
    for (let rule = from, word = from * SET_WORDS; rule < to; rule++, word += SET_WORDS) {
      if ((needs[word] as number) & lacks0 || (needs[word + 1] as number) & lacks1) continue;
      if ((needs[word + 2] as number) & lacks2) continue;
      const start = (starts[rule] as number) + 1;
      const byte = bytes[start + sharedLength(bytes, start, path)];
      if (byte !== STAR && byte !== DOLLAR && byte !== END) continue;
      if (candidates.push(rule) === most) return candidates;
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

/** Of its pattern. */
export function lengthOf({ starts }: RuleTable, rule: number): number {
  return (starts[rule + 1] as number) - (starts[rule] as number) - 2;
}

export function ruleAt({ bytes, starts }: RuleTable, rule: number): Rule {
  const start = starts[rule] as number;
  const pattern = decoder.decode(bytes.subarray(start + 1, (starts[rule + 1] as number) - 1));
  return { pattern, allow: bytes[start] === ALLOW };
}
