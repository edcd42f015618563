export const NONE = 0;
export const ROOT = 1;

/**
 * Recognises every substring of a text, a step per byte. A state stands for the substrings that
 * end at the same places.
 */
export interface SuffixAutomaton {
  /** States are numbered below this. */
  readonly stateCount: number;
  /** `next[state * width + column[byte]]` is the state after one more byte, or `NONE`. */
  readonly next: Uint16Array | Int32Array;
  readonly width: number;
  readonly column: Uint8Array;
  /** The state of each state's longest suffix that ends in more places. These form a tree. */
  readonly parent: Int32Array;
  /** The first index of the text at which each state ends. */
  readonly firstEnd: Int32Array;
  /** The state of the prefix that ends at each index of the text. */
  readonly stateAt: Int32Array;
}

/** The usual online construction, in time linear in the text. */
export function buildSuffixAutomaton(text: Uint8Array): SuffixAutomaton {
  const { column, width } = columnsOf(text);
  const maxStates = 2 * text.length + 2;
  const next = new (maxStates <= 0x10000 ? Uint16Array : Int32Array)(maxStates * width);
  const depth = new Int32Array(maxStates);
  const parent = new Int32Array(maxStates);
  const firstEnd = new Int32Array(maxStates);
  const stateAt = new Int32Array(text.length);
  let stateCount = ROOT + 1;
  let last = ROOT;

  for (let at = 0; at < text.length; at++) {
    const edge = column[text[at] as number] as number;
    let suffix = last;
    last = stateCount++;
    stateAt[at] = last;
    depth[last] = at + 1;
    firstEnd[last] = at;
    for (
      ;
      suffix !== NONE && next[suffix * width + edge] === NONE;
      suffix = parent[suffix] as number
    ) {
      next[suffix * width + edge] = last;
    }
    const seen = suffix === NONE ? ROOT : (next[suffix * width + edge] as number);
    parent[last] = seen;
    if (suffix === NONE || depth[seen] === (depth[suffix] as number) + 1) continue;

    // The shorter substrings of `seen` now end in one more place, so they get their own state.
    const split = stateCount++;
    depth[split] = (depth[suffix] as number) + 1;
    firstEnd[split] = firstEnd[seen] as number;
    parent[split] = parent[seen] as number;
    parent[seen] = parent[last] = split;
    next.copyWithin(split * width, seen * width, (seen + 1) * width);
    for (; next[suffix * width + edge] === seen; suffix = parent[suffix] as number) {
      next[suffix * width + edge] = split;
    }
  }
  return { stateCount, next, width, column, parent, firstEnd, stateAt };
}

/** A column for each byte that the text uses. All others share column 0, which leads nowhere. */
function columnsOf(text: Uint8Array): Pick<SuffixAutomaton, "column" | "width"> {
  const column = new Uint8Array(256);
  let width = 1;
  for (let at = 0; at < text.length; at++) column[text[at] as number] ||= width++;
  return { column, width };
}
