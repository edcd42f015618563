import { NONE, type SuffixAutomaton } from "./suffix-automaton.js";

/** The path is cut into at most 32 times this many blocks. */
const MASK_WORDS = 16;
/** A search costs about as much as listing this many positions. */
const STEPS_PER_SEARCH = 16;

/** Where in the path each state of its automaton ends. */
export interface PathIndex {
  /** For each state, a bit per block of the path in which it ends. */
  readonly masks: Int32Array;
  readonly blockShift: number;
  /**
   * States are ranked so that each subtree is the range `rank[state]` to `rankEnd[state]`.
   * A state ends at an index exactly when `rankAt[index]` is in its range.
   */
  readonly rank: Int32Array;
  readonly rankEnd: Int32Array;
  readonly rankAt: Int32Array;
  /** Every answer of `nextEnd`, for the states asked about often enough to repay listing them. */
  readonly nextEnds: (Int32Array | undefined)[];
  readonly timesAsked: Int32Array;
}

export function indexPath(automaton: SuffixAutomaton): PathIndex {
  const blockShift = 32 - Math.clz32(Math.floor(automaton.stateAt.length / (32 * MASK_WORDS)));
  const masks = markPrefixes(automaton, blockShift);
  const { rank, rankEnd } = walkStates(automaton, masks);
  const rankAt = automaton.stateAt.map((state) => rank[state] as number);
  return {
    masks,
    blockShift,
    rank,
    rankEnd,
    rankAt,
    nextEnds: new Array(automaton.stateCount).fill(undefined),
    timesAsked: new Int32Array(automaton.stateCount),
  };
}

/** The first index, from `from` on, at which `state` ends, or -1. */
export function nextEnd(index: PathIndex, state: number, from: number): number {
  const listed = index.nextEnds[state];
  if (listed !== undefined) return listed[from] as number;
  if ((index.timesAsked[state] as number)++ > index.rankAt.length / STEPS_PER_SEARCH) {
    index.nextEnds[state] = listNextEnds(index, state);
  }
  return searchBlocks(index, state, from);
}

function listNextEnds({ rank, rankEnd, rankAt }: PathIndex, state: number): Int32Array {
  const low = rank[state] as number;
  const high = rankEnd[state] as number;
  const ends = new Int32Array(rankAt.length);
  for (let at = rankAt.length - 1, end = -1; at >= 0; at--) {
    if ((rankAt[at] as number) >= low && (rankAt[at] as number) < high) end = at;
    ends[at] = end;
  }
  return ends;
}

/** Scans two blocks at most. */
function searchBlocks(index: PathIndex, state: number, from: number): number {
  const { masks, blockShift, rankAt } = index;
  const low = index.rank[state] as number;
  const high = index.rankEnd[state] as number;
  const firstBlock = from >> blockShift;
  let wanted = -1 << (firstBlock & 31);
  for (let word = firstBlock >> 5; word < MASK_WORDS; word++) {
    let bits = (masks[state * MASK_WORDS + word] as number) & wanted;
    for (; bits !== 0; bits &= bits - 1) {
      const blockStart = (word * 32 + 31 - Math.clz32(bits & -bits)) << blockShift;
      const blockEnd = Math.min(blockStart + (1 << blockShift), rankAt.length);
      for (let at = Math.max(from, blockStart); at < blockEnd; at++) {
        const rank = rankAt[at] as number;
        if (rank >= low && rank < high) return at;
      }
    }
    wanted = -1;
  }
  return -1;
}

/** Marks each index for the state of its prefix alone. */
function markPrefixes({ stateCount, stateAt }: SuffixAutomaton, shift: number): Int32Array {
  const masks = new Int32Array(stateCount * MASK_WORDS);
  for (let at = 0; at < stateAt.length; at++) {
    masks[(stateAt[at] as number) * MASK_WORDS + (at >> (shift + 5))] = 1 << ((at >> shift) & 31);
  }
  return masks;
}

/** A state ends wherever one of its children does. */
function inherit(masks: Int32Array, parent: number, child: number): void {
  for (let word = 0; word < MASK_WORDS; word++) {
    (masks[parent * MASK_WORDS + word] as number) |= masks[child * MASK_WORDS + word] as number;
  }
}

/** Ranks the states and completes their masks, depth first from `NONE`, the root's parent. */
function walkStates(
  { stateCount, parent }: SuffixAutomaton,
  masks: Int32Array,
): Pick<PathIndex, "rank" | "rankEnd"> {
  const unvisitedChild = new Int32Array(stateCount);
  const sibling = new Int32Array(stateCount);
  for (let state = NONE + 1; state < stateCount; state++) {
    sibling[state] = unvisitedChild[parent[state] as number] as number;
    unvisitedChild[parent[state] as number] = state;
  }
  const rank = new Int32Array(stateCount);
  const rankEnd = new Int32Array(stateCount);
  let ranked = 0;
  let state = NONE;
  do {
    const child = unvisitedChild[state] as number;
    if (child === NONE) {
      rankEnd[state] = ranked;
      inherit(masks, parent[state] as number, state);
      state = parent[state] as number;
    } else {
      unvisitedChild[state] = sibling[child] as number;
      rank[child] = ranked++;
      state = child;
    }
  } while (state !== NONE);
  return { rank, rankEnd };
}
