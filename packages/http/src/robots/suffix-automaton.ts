export const NONE = 0;
export const ROOT = 1;

/**
 * Recognises every substring of an ASCII text, a step per character, and is built in linear time.
 * A state stands for the substrings that end at the same places.
 */
export class SuffixAutomaton {
  /** States are numbered below this. */
  stateCount = ROOT + 1;
  /** The length of each state's longest substring. */
  readonly depth: Int32Array;
  /** The state of its longest suffix that ends in more places. These links form a tree. */
  readonly parent: Int32Array;
  /** The state of the prefix that ends at each index of the text. */
  readonly stateAt: Int32Array;

  // Edges are chained twice: by hash to be found, and by source state to be copied.
  readonly #key: Int32Array;
  readonly #target: Int32Array;
  readonly #nextInBucket: Int32Array;
  readonly #nextOfState: Int32Array;
  readonly #firstOfState: Int32Array;
  readonly #buckets: Int32Array;
  readonly #hashShift: number;
  #edgeCount = NONE + 1;

  constructor(text: string) {
    const maxStates = 2 * text.length + 2;
    const maxEdges = 3 * text.length + 2;
    this.depth = new Int32Array(maxStates);
    this.parent = new Int32Array(maxStates);
    this.stateAt = new Int32Array(text.length);
    this.#key = new Int32Array(maxEdges);
    this.#target = new Int32Array(maxEdges);
    this.#nextInBucket = new Int32Array(maxEdges);
    this.#nextOfState = new Int32Array(maxEdges);
    this.#firstOfState = new Int32Array(maxStates);
    this.#hashShift = Math.clz32(maxEdges);
    this.#buckets = new Int32Array(2 ** (32 - this.#hashShift));
    let last = ROOT;
    for (let at = 0; at < text.length; at++) {
      last = this.#extend(last, text.charCodeAt(at));
      this.stateAt[at] = last;
    }
  }

  /** The state after one more character, or `NONE` if the text has no such substring. */
  step(state: number, code: number): number {
    return this.#target[this.#edge(state, code)] as number;
  }

  #extend(last: number, code: number): number {
    const added = this.#addState((this.depth[last] as number) + 1, ROOT);
    let suffix = last;
    while (suffix !== NONE && this.step(suffix, code) === NONE) {
      this.#addEdge(suffix, code, added);
      suffix = this.parent[suffix] as number;
    }
    if (suffix === NONE) return added;
    const seen = this.step(suffix, code);
    const isWhole = this.depth[seen] === (this.depth[suffix] as number) + 1;
    this.parent[added] = isWhole ? seen : this.#split(seen, suffix, code);
    return added;
  }

  /** Moves the shorter substrings of `state`, which now end in one more place, to a new state. */
  #split(state: number, from: number, code: number): number {
    const copy = this.#addState((this.depth[from] as number) + 1, this.parent[state] as number);
    let edge = this.#firstOfState[state] as number;
    for (; edge !== NONE; edge = this.#nextOfState[edge] as number) {
      this.#addEdge(copy, (this.#key[edge] as number) & 127, this.#target[edge] as number);
    }
    let suffix = from;
    for (; this.step(suffix, code) === state; suffix = this.parent[suffix] as number) {
      this.#target[this.#edge(suffix, code)] = copy;
    }
    this.parent[state] = copy;
    return copy;
  }

  #addState(depth: number, parent: number): number {
    this.depth[this.stateCount] = depth;
    this.parent[this.stateCount] = parent;
    return this.stateCount++;
  }

  #addEdge(state: number, code: number, target: number): void {
    const edge = this.#edgeCount++;
    const key = (state << 7) | code;
    const bucket = this.#bucketOf(key);
    this.#key[edge] = key;
    this.#target[edge] = target;
    this.#nextInBucket[edge] = this.#buckets[bucket] as number;
    this.#buckets[bucket] = edge;
    this.#nextOfState[edge] = this.#firstOfState[state] as number;
    this.#firstOfState[state] = edge;
  }

  #edge(state: number, code: number): number {
    const key = (state << 7) | code;
    let edge = this.#buckets[this.#bucketOf(key)] as number;
    while (edge !== NONE && this.#key[edge] !== key) edge = this.#nextInBucket[edge] as number;
    return edge;
  }

  #bucketOf(key: number): number {
    return Math.imul(key, 0x9e3779b1 | 0) >>> this.#hashShift;
  }
}
