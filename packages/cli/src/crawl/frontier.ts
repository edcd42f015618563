import { hostOf } from "@yoink/core/internal";
import { identityOf } from "../urls.js";
import { type Entry, HostQueue } from "./host-queue.js";
import { type Line, lineOf, type Result } from "./line.js";

export interface FrontierLimits {
  readonly maxDepth: number;
  /** URLs of one host that may wait in yoink's queue. */
  readonly window: number;
  /** Unvisited URLs that are remembered. Links beyond it are counted in `dropped`. */
  readonly capacity: number;
}

/**
 * Which URL goes next, and when its line is final. Pages are fetched as soon as they are found,
 * so a slow one holds up no other; a shorter way that turns up later lowers their depth.
 */
export class Frontier {
  /** URLs by state, for those that have no result yet. */
  readonly counts = { beyond: 0, queued: 0, active: 0, deferred: 0 };
  dropped = 0;
  /** Set once a shorter way to a page can come from outside its host's queue. */
  keepsLinks = false;
  /** Only the hosts that have URLs queued or active. */
  readonly hosts = new Map<string, HostQueue>();
  readonly #limits: FrontierLimits;
  readonly #report: (line: Line) => void;
  /** `null` stands for a URL of which nothing more is needed. */
  readonly #seen = new Map<string, Entry | null>();
  readonly #ready = new Set<HostQueue>();

  constructor(limits: FrontierLimits, report: (line: Line) => void) {
    this.#limits = limits;
    this.#report = report;
  }

  get unfinished(): number {
    return this.counts.queued + this.counts.active + this.counts.deferred;
  }

  /** Queues a URL unless it is known, in which case it may only become shallower. */
  add(url: URL, depth: number, via?: Entry): Entry | undefined {
    const id = identityOf(url);
    let entry = this.#seen.get(id);
    if (entry === null) return undefined;
    if (entry === undefined) {
      if (depth > 0 && !via && this.unfinished + this.counts.beyond >= this.#limits.capacity) {
        if (depth <= this.#limits.maxDepth) this.dropped++;
        return undefined;
      }
      entry = { id, href: url.href, host: hostOf(url), depth: Infinity, state: "beyond", via };
      this.#seen.set(id, entry);
      this.counts.beyond++;
    }
    this.#lower(entry, depth);
    return entry;
  }

  /** Gives out URLs, host by host in turn, for as long as `hasRoom` says. */
  *take(hasRoom: () => boolean): Generator<Entry> {
    for (const host of this.#ready) {
      if (!hasRoom()) return;
      this.#ready.delete(host);
      if (host.queued === 0) continue;
      const entry = host.take();
      this.counts.queued--;
      this.counts.active++;
      this.#refresh(host);
      yield entry;
    }
  }

  /** It has left yoink's queue, sent or not, which makes room for its host's next. */
  markLeft(entry: Entry): void {
    const host = this.#hostOf(entry);
    host.unsent--;
    this.#refresh(host);
  }

  defer(entry: Entry): void {
    this.keepsLinks = true;
    this.#close(entry, "deferred");
    this.counts.deferred++;
  }

  resume(entry: Entry): void {
    this.counts.deferred--;
    this.#enqueue(entry);
  }

  finish(entry: Entry, result: Result, links: readonly URL[], redirect?: URL): void {
    entry.result = result;
    entry.links = links.flatMap((url) => this.add(url, entry.depth + 1) ?? []);
    const target = redirect && this.add(redirect, entry.depth, entry);
    if (leadsTo(target, entry)) result.error = "redirect loop";
    else entry.redirect = target;
    this.#close(entry, "held");
  }

  /** At the end, when no shorter way can turn up any more. */
  reportHeld(): void {
    for (const host of this.hosts.values()) this.#release(host, host.held, Infinity);
  }

  #lower(first: Entry, firstDepth: number): void {
    const steps: [Entry, number][] = [[first, firstDepth]];
    for (const [entry, depth] of steps) {
      if (depth >= entry.depth) continue;
      const isOpen = entry.state === "queued" || entry.state === "active";
      if (isOpen) this.#hostOf(entry).remove(entry);
      entry.depth = depth;
      if (isOpen) this.#hostOf(entry).add(entry);
      if (entry.state === "beyond" && depth <= this.#limits.maxDepth) {
        this.counts.beyond--;
        this.#enqueue(entry);
      }
      if (entry.redirect) steps.push([entry.redirect, depth]);
      for (const link of entry.links ?? []) steps.push([link, depth + 1]);
    }
  }

  #enqueue(entry: Entry): void {
    const host = this.#hostOf(entry);
    entry.state = "queued";
    this.counts.queued++;
    host.add(entry);
    this.#refresh(host);
  }

  #close(entry: Entry, state: "held" | "deferred"): void {
    const host = this.#hostOf(entry);
    const closedDepth = host.remove(entry);
    this.counts.active--;
    entry.state = state;
    const { openDepth } = host;
    if (state === "held") {
      host.held.add(entry);
      this.#release(host, [entry], openDepth);
    }
    if (closedDepth) this.#release(host, host.held, openDepth);
    if (openDepth === Infinity) this.hosts.delete(entry.host);
  }

  #release(host: HostQueue, entries: Iterable<Entry>, finalDepth: number): void {
    for (const entry of entries) {
      if (entry.depth > finalDepth) continue;
      host.held.delete(entry);
      this.#report(lineOf(entry.href, entry.depth, entry.result as Result));
      entry.state = "reported";
      entry.result = undefined;
      if (this.keepsLinks && entry.depth > 0) continue;
      entry.links = undefined;
      if (entry.redirect === undefined) this.#seen.set(entry.id, null);
    }
  }

  #refresh(host: HostQueue): void {
    if (host.queued > 0 && host.unsent < this.#limits.window) this.#ready.add(host);
  }

  #hostOf({ host: name }: Entry): HostQueue {
    const host = this.hosts.get(name) ?? new HostQueue();
    this.hosts.set(name, host);
    return host;
  }
}

/** Whether redirects go from one to the other. They hold no cycle, as the closing one is left out. */
function leadsTo(from: Entry | undefined, to: Entry): boolean {
  let step = from;
  while (step !== undefined && step !== to) step = step.redirect;
  return step === to;
}
