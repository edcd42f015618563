import { indexPath, nextEnd, type PathIndex } from "./path-index.js";
import { ALLOW, DOLLAR, END, type RuleTable, STAR, sharedLength } from "./rule-table.js";
import { SLICE_CHARS, type Slices } from "./slices.js";
import { buildSuffixAutomaton, NONE, ROOT, type SuffixAutomaton } from "./suffix-automaton.js";

interface Search {
  readonly path: Uint8Array;
  readonly automaton: SuffixAutomaton;
  /** Built when a piece's first occurrence is too early, which most checks never meet. */
  index: PathIndex | undefined;
  /** Of the winning rule so far: twice its length, plus one for Allow, so that Allow wins a tie. */
  best: number;
}

/**
 * robots-parser's answer, in time that grows with the size of the rules plus that of the path.
 * Searching the path afresh for each rule, even with `indexOf`, multiplies the two.
 */
export function* allowsByIndex(
  table: RuleTable,
  candidates: readonly number[],
  path: Uint8Array,
): Slices<boolean> {
  const automaton = buildSuffixAutomaton(path);
  const search: Search = { path, automaton, index: undefined, best: 1 };
  for (let at = 0; at < candidates.length; at = searchSlice(table, candidates, at, search)) yield;
  return search.best % 2 === 1;
}

/** Returns the first candidate of the next slice. */
function searchSlice(
  { bytes, starts }: RuleTable,
  candidates: readonly number[],
  from: number,
  search: Search,
): number {
  let at = from;
  for (let chars = 0; at < candidates.length && chars < SLICE_CHARS; at++) {
    const rule = candidates[at] as number;
    const start = starts[rule] as number;
    const length = (starts[rule + 1] as number) - start;
    const precedence = 2 * length + (bytes[start] === ALLOW ? 1 : 0);
    if (precedence > search.best && matches(bytes, start + 1, search)) search.best = precedence;
    chars += length;
  }
  return at;
}

/** Taking each piece between stars as early as possible never spoils a later piece. */
function matches(bytes: Uint8Array, start: number, search: Search): boolean {
  const { path, automaton } = search;
  const { next, width, column, firstEnd } = automaton;
  let position = sharedLength(bytes, start, path);
  let at = start + position;
  while (bytes[at] === STAR) {
    const pieceStart = ++at;
    let state = ROOT;
    // The path holds no star, dollar or line end, so a step fails at the end of the piece too.
    for (let after = ROOT; after !== NONE; at++) {
      state = after;
      after = next[state * width + (column[bytes[at] as number] as number)] as number;
    }
    const stop = bytes[--at];
    position += at - pieceStart;
    if (position > path.length || (stop !== STAR && stop !== END && stop !== DOLLAR)) return false;
    if (stop === DOLLAR) position = path.length;
    if (state === ROOT) continue;
    let end = firstEnd[state] as number;
    if (end < position - 1) {
      search.index ??= indexPath(automaton);
      end = nextEnd(search.index, state, position - 1);
      if (end < 0) return false;
    }
    position = end + 1;
  }
  return bytes[at] === END || (bytes[at] === DOLLAR && position === path.length);
}
