import { NONE, ROOT, SuffixAutomaton } from "./suffix-automaton.js";

const STAR = 0x2a;
/** The path is cut into at most 32 times this many blocks. */
const MAX_MASK_WORDS = 8;

/**
 * Finds the next occurrence of a piece of a pattern without scanning the path. With `indexOf`,
 * 30,000 rules against a path of 8,000 characters can take seconds.
 */
export class PathIndex {
  readonly #automaton: SuffixAutomaton;
  readonly #blockShift: number;
  readonly #maskWords: number;
  /** For each state, a bit per block of the path in which it ends. */
  readonly #masks: Int32Array;
  // States are ranked so that each subtree of the parent links is a range. A state ends at an
  // index exactly when that index's own state is in its subtree.
  readonly #rank: Int32Array;
  readonly #subtreeSize: Int32Array;
  readonly #rankAt: Int32Array;

  constructor(path: string) {
    const automaton = new SuffixAutomaton(path);
    const { stateCount, stateAt } = automaton;
    this.#automaton = automaton;
    this.#blockShift = 32 - Math.clz32(Math.floor(path.length / (32 * MAX_MASK_WORDS)));
    this.#maskWords = (path.length >> (this.#blockShift + 5)) + 1;
    this.#masks = new Int32Array(stateCount * this.#maskWords);
    this.#rank = new Int32Array(stateCount);
    this.#subtreeSize = new Int32Array(stateCount).fill(1);

    this.#markBlocks();
    this.#rankStates(statesByDepth(automaton));
    this.#rankAt = stateAt.map((state) => this.#rank[state] as number);
  }

  /**
   * Finds in turn, from `from` on, the pieces that stars separate in `pattern.slice(start, end)`.
   * Returns where the last one ends, or -1.
   */
  endOfPieces(pattern: string, start: number, end: number, from: number): number {
    let position = from;
    let state = ROOT;
    let length = 0;
    for (let at = start; at <= end; at++) {
      const code = at < end ? pattern.charCodeAt(at) : STAR;
      if (code !== STAR) {
        state = this.#automaton.step(state, code);
        if (state === NONE) return -1;
        length++;
      } else if (length > 0) {
        position = this.#nextEnd(state, position + length - 1) + 1;
        if (position === 0) return -1;
        state = ROOT;
        length = 0;
      }
    }
    return position;
  }

  /** The first index, from `from` on, of the last character of one of this state's substrings. */
  #nextEnd(state: number, from: number): number {
    const rankAt = this.#rankAt;
    const shift = this.#blockShift;
    const low = this.#rank[state] as number;
    const high = low + (this.#subtreeSize[state] as number);
    let block = this.#nextBlock(state, from >> shift);
    for (; block >= 0; block = this.#nextBlock(state, block + 1)) {
      const blockEnd = Math.min((block + 1) << shift, rankAt.length);
      for (let at = Math.max(from, block << shift); at < blockEnd; at++) {
        const rank = rankAt[at] as number;
        if (rank >= low && rank < high) return at;
      }
    }
    return -1;
  }

  #nextBlock(state: number, from: number): number {
    let wanted = -1 << (from & 31);
    for (let word = from >> 5; word < this.#maskWords; word++) {
      const bits = (this.#masks[state * this.#maskWords + word] as number) & wanted;
      if (bits !== 0) return word * 32 + 31 - Math.clz32(bits & -bits);
      wanted = -1;
    }
    return -1;
  }

  #markBlocks(): void {
    const { stateAt, parent } = this.#automaton;
    for (let at = 0; at < stateAt.length; at++) {
      const block = at >> this.#blockShift;
      const bit = 1 << (block & 31);
      for (let state = stateAt[at] as number; state !== NONE; state = parent[state] as number) {
        const slot = state * this.#maskWords + (block >> 5);
        const bits = this.#masks[slot] as number;
        // Its ancestors were marked along with it.
        if (bits & bit) break;
        this.#masks[slot] = bits | bit;
      }
    }
  }

  #rankStates(shallowFirst: Int32Array): void {
    const { parent, stateCount } = this.#automaton;
    const size = this.#subtreeSize;
    const offsetInParent = new Int32Array(stateCount);
    for (let at = shallowFirst.length - 1; at >= 0; at--) {
      const state = shallowFirst[at] as number;
      const above = parent[state] as number;
      offsetInParent[state] = size[above] as number;
      size[above] = (size[above] as number) + (size[state] as number);
    }
    for (let at = 0; at < shallowFirst.length; at++) {
      const state = shallowFirst[at] as number;
      const parentRank = this.#rank[parent[state] as number] as number;
      this.#rank[state] = parentRank + (offsetInParent[state] as number);
    }
  }
}

/** A counting sort, which puts every parent before its children. */
function statesByDepth({ depth, stateCount, stateAt }: SuffixAutomaton): Int32Array {
  const nextSlot = new Int32Array(stateAt.length + 2);
  for (let state = ROOT; state < stateCount; state++) {
    (nextSlot[(depth[state] as number) + 1] as number)++;
  }
  for (let at = 1; at < nextSlot.length; at++) {
    (nextSlot[at] as number) += nextSlot[at - 1] as number;
  }
  const sorted = new Int32Array(stateCount - ROOT);
  for (let state = ROOT; state < stateCount; state++) {
    sorted[(nextSlot[depth[state] as number] as number)++] = state;
  }
  return sorted;
}
