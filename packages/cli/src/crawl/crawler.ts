import { AsyncResource } from "node:async_hooks";
import { publicUrl, systemClock } from "@yoink/core/internal";
import type { CrawlFlags } from "../flags.js";
import type { Setup } from "../setup.js";
import type { Start } from "../urls.js";
import { type Client, createClient } from "./client.js";
import { Frontier } from "./frontier.js";
import type { Entry } from "./host-queue.js";
import { type Line, UNSENT } from "./line.js";
import { RobotsWatch } from "./robots-watch.js";
import { Scope } from "./scope.js";
import { shareOf, windowFor } from "./shares.js";
import { type Findings, Visit } from "./visit.js";

/** Unfinished URLs at which a list is read no further. */
export const READ_AHEAD = 20_000;
const FRONTIER_CAPACITY = 1_000_000;
/** URLs handed to yoink, across all hosts. */
const MAX_ACTIVE = 5_000;

export interface Sink {
  write(line: Line): void;
  /** While it is, no more URLs are handed to yoink. Call `pump` when that ends. */
  readonly isFull: boolean;
}

/** Moves URLs from the frontier through yoink, as far as the limits and the sink allow. */
export class Crawler {
  readonly frontier: Frontier;
  /** Resolves when nothing is left to do, `--max-pages` is reached, or `stop` is called. */
  readonly done: Promise<void>;
  isStopped = false;
  /** Whether more starting URLs may come. */
  expectsStarts = true;
  /** URLs that were requested or are about to be, which is what `--max-pages` counts. */
  #spent = 0;
  #share: number | undefined = undefined;
  #resolveDone = (): void => {};
  #onRoom: (() => void) | undefined = undefined;
  readonly #setup: Setup;
  readonly #flags: CrawlFlags;
  readonly #sink: Sink;
  readonly #scope: Scope;
  readonly #client: Client;
  readonly #robots: RobotsWatch;
  /** By origin. */
  readonly #visits = new Map<string, Set<Visit>>();
  /** A call begun in the context of another's send would use that one's slot, and escape the limit. */
  readonly #begin = AsyncResource.bind((entry: Entry) => void this.#visit(entry));
  readonly #cancelTimers = new Set<() => void>();

  constructor(setup: Setup, flags: CrawlFlags, sink: Sink) {
    const { yoink } = setup;
    this.#setup = setup;
    this.#flags = flags;
    this.#sink = sink;
    this.#scope = new Scope(flags.followExternal === true);
    this.frontier = new Frontier(
      { maxDepth: flags.depth, window: windowFor(setup.options), capacity: FRONTIER_CAPACITY },
      (line) => sink.write(line),
    );
    this.#robots = new RobotsWatch(yoink, (origin) => this.#unsent(origin));
    this.#client = createClient(yoink, (url, answer) => void this.#robots.observe(url, answer));
    this.done = new Promise((resolve) => {
      this.#resolveDone = resolve;
    });
    yoink.on("wait", ({ url, reason, ms }) => {
      // The one wait that is long and concerns a single URL. Others hold the host's next too.
      if (reason === "recrawl" && ms > 0) queueMicrotask(() => this.#takeBack(url));
    });
  }

  addStart(start: Start): void {
    this.#scope.addStart(start);
    this.frontier.add(start.url, 0);
  }

  /** Resolves when there is room for more starting URLs, or the crawl is over. */
  room(): Promise<void> {
    return new Promise((resolve) => {
      this.#onRoom = resolve;
      this.pump();
    });
  }

  pump(): void {
    if (this.isStopped) {
      this.#onRoom?.();
      return;
    }
    const { frontier } = this;
    const maxActive = Math.max(1, Math.min(MAX_ACTIVE, this.#setup.options.maxQueue ?? Infinity));
    const hasBudget = (): boolean => this.#spent < this.#flags.maxPages;
    const hasRoom = (): boolean =>
      hasBudget() && frontier.counts.active < maxActive && !this.#sink.isFull;
    this.#shareConnections();
    for (const entry of frontier.take(hasRoom)) this.#begin(entry);

    const isDrained = frontier.unfinished === 0 && !this.expectsStarts;
    if (isDrained || (!hasBudget() && frontier.counts.active === 0)) this.stop();
    else if (frontier.unfinished < READ_AHEAD && !this.#sink.isFull) this.#onRoom?.();
  }

  /** Reports every result that there is, and abandons the rest. */
  stop(): void {
    if (this.isStopped) return;
    this.isStopped = true;
    for (const cancel of this.#cancelTimers) cancel();
    for (const visits of this.#visits.values()) for (const visit of visits) visit.cancel("stopped");
    this.frontier.reportHeld();
    this.#onRoom?.();
    this.#resolveDone();
  }

  async #visit(entry: Entry): Promise<void> {
    const url = new URL(entry.href);
    const visit = new Visit(url, () => {
      this.frontier.markLeft(entry);
      queueMicrotask(() => this.pump());
    });
    const siblings = this.#visits.get(url.origin) ?? new Set();
    this.#visits.set(url.origin, siblings.add(visit));
    this.#spent++;

    const findings = await this.#fetch(visit);

    siblings.delete(visit);
    if (siblings.size === 0) this.#visits.delete(url.origin);
    if (this.isStopped) return;
    if (!visit.isSent) {
      this.#spent--;
      this.frontier.markLeft(entry);
    }
    if (visit.deferredUntil) this.#defer(entry, visit.deferredUntil);
    else this.#finish(entry, findings);
    this.pump();
  }

  async #fetch(visit: Visit): Promise<Findings> {
    const error = this.#robots.verdictOn(visit.url);
    const headers = {
      "user-agent": this.#setup.userAgent,
      ...this.#scope.credentialsFor(visit.url),
    };
    const findings = error
      ? { result: { ...UNSENT, error } }
      : await visit.run(this.#client, headers);
    // A long run of URLs that need no request must leave room for timers, sockets and Ctrl-C.
    if (!visit.isSent) await new Promise(setImmediate);
    return findings;
  }

  #finish(entry: Entry, { result, page, redirect }: Findings): void {
    const { depth, robots } = this.#flags;
    const obeysTag = robots && this.#setup.options.respectRobots !== false;
    const follows = page !== undefined && depth > 0 && !(obeysTag && page.isNofollow);
    const links = follows ? page.links.filter((url) => this.#scope.includes(url)) : [];
    const refusal = redirect && this.#scope.judgeRedirect(entry, redirect);
    this.frontier.keepsLinks ||= this.#scope.spansHosts;
    const waitedMs = result.waitedMs + (entry.deferredMs ?? 0);
    const target = refusal ? undefined : redirect;
    this.frontier.finish(entry, { ...result, waitedMs, ...refusal }, links, target);
  }

  #defer(entry: Entry, until: Date): void {
    const waitMs = Math.max(0, until.getTime() - Date.now());
    entry.deferredMs = (entry.deferredMs ?? 0) + waitMs;
    this.frontier.defer(entry);
    const cancel = systemClock.setTimer(() => {
      this.#cancelTimers.delete(cancel);
      this.frontier.resume(entry);
      this.pump();
    }, waitMs);
    this.#cancelTimers.add(cancel);
  }

  /** An event's URL has no query, so each visit that it may mean is asked about. */
  #takeBack(eventUrl: string): void {
    for (const visit of this.#unsent(new URL(eventUrl).origin)) {
      if (publicUrl(visit.url) !== eventUrl) continue;
      this.#setup.yoink.explain(visit.url).then(
        ({ reason, readyAt }) => {
          if (reason === "recrawl" && readyAt && !visit.isSent) visit.defer(readyAt);
        },
        // It then waits where it is.
        () => {},
      );
    }
  }

  #unsent(origin: string): Visit[] {
    return [...(this.#visits.get(origin) ?? [])].filter(({ isSent }) => !isSent);
  }

  #shareConnections(): void {
    const { maxConcurrency, maxConcurrencyPerHost } = this.#setup.options;
    const share = maxConcurrencyPerHost ?? shareOf(maxConcurrency, this.frontier.hosts.size);
    if (share === this.#share) return;
    this.#share = share;
    this.#setup.yoink.configure({ maxConcurrencyPerHost: share });
  }
}
