import type { Result } from "./line.js";

/** A URL that the crawl knows of. */
export interface Entry {
  readonly id: string;
  readonly href: string;
  readonly host: string;
  /** The fewest links from a starting URL, as far as is known yet. */
  depth: number;
  /** `beyond` is too deep for now, and `held` has a result but not yet a final depth. */
  state: "beyond" | "queued" | "active" | "deferred" | "held" | "reported";
  /** The URL that redirected here when this one was first met. */
  readonly via: Entry | undefined;
  /** Time spent deferred, outside yoink's queue. */
  deferredMs?: number;
  result?: Result | undefined;
  /** What it leads to, kept while a shorter way to it may turn up. */
  links?: readonly Entry[] | undefined;
  redirect?: Entry | undefined;
}

/** The URLs at one depth. An entry that moved to another depth is left behind in `queue`. */
interface Level {
  queue: Entry[];
  head: number;
  /** Queued or active. */
  open: number;
}

const COMPACT_AFTER = 1_024;

/** One host's unfinished URLs, the shallowest first. */
export class HostQueue {
  queued = 0;
  /** Handed to yoink and still waiting there. */
  unsent = 0;
  readonly held = new Set<Entry>();
  readonly #levels = new Map<number, Level>();

  /** The least depth that is queued or active. Nothing here can shorten the way to that depth. */
  get openDepth(): number {
    return Math.min(...this.#levels.keys());
  }

  /** Takes in a queued or an active entry, at its depth. */
  add(entry: Entry): void {
    const level = this.#levels.get(entry.depth) ?? { queue: [], head: 0, open: 0 };
    this.#levels.set(entry.depth, level);
    level.open++;
    if (entry.state !== "queued") return;
    level.queue.push(entry);
    this.queued++;
  }

  /** Returns whether that closed its depth. */
  remove(entry: Entry): boolean {
    if (entry.state === "queued") this.queued--;
    const level = this.#levels.get(entry.depth) as Level;
    return --level.open === 0 && this.#levels.delete(entry.depth);
  }

  /** Requires `queued > 0`. */
  take(): Entry {
    for (const [depth, level] of [...this.#levels].sort(([a], [b]) => a - b)) {
      if (level.head > COMPACT_AFTER && level.head * 2 > level.queue.length) {
        level.queue = level.queue.slice(level.head);
        level.head = 0;
      }
      while (level.head < level.queue.length) {
        const entry = level.queue[level.head++] as Entry;
        if (entry.state !== "queued" || entry.depth !== depth) continue;
        entry.state = "active";
        this.queued--;
        this.unsent++;
        return entry;
      }
    }
    throw new Error("A host's queue is empty, though its count says otherwise.");
  }
}
