import type { Policy } from "@yoink/core";
import { type Faults, kindOf, MAX_CONCURRENCY, now } from "./plan.js";

interface Release {
  host: number;
  /** It left between these two instants, which only a stall of the process sets far apart. */
  at: number;
  by: number;
  answeredAt: number;
  /** The wait that its answer named. */
  pauseMs: number;
}

const COLUMNS = 5;
/** For sums of floating-point intervals. */
const ROUNDING_MS = 0.001;

/** Records each attempt's release and answer, outside the heap that is being measured. */
export class Ledger {
  readonly #cells: Float64Array;
  #count = 0;
  readonly policy: Policy;

  constructor(ports: number[], capacity: number) {
    this.#cells = new Float64Array(capacity * COLUMNS);
    // A policy is asked each time that a request could leave, so last of all when it does.
    const asked = new WeakMap<object, { at: number; by: number }>();
    this.policy = {
      name: "ledger",
      check(request, time) {
        const span = { at: time.now, by: Infinity };
        asked.set(request, span);
        void Promise.resolve().then(() => Object.assign(span, { by: now() }));
        return undefined;
      },
      observe: (request, { headers }, time) => {
        const { at, by } = asked.get(request);
        const host = ports.indexOf(Number(request.url.port));
        const pauseMs =
          headers?.get("retry-after-ms") ?? 1_000 * +(headers?.get("retry-after") ?? 0);
        const row = [host, at, by, time.now, Number(pauseMs)];
        this.#cells.set(row, COLUMNS * this.#count++);
      },
    };
  }

  /** In order of release. */
  releases(): Release[] {
    return Array.from({ length: this.#count }, (_, index) => {
      const [host, at, by, answeredAt, pauseMs] = this.#cells.subarray(COLUMNS * index);
      return { host, at, by, answeredAt, pauseMs };
    }).sort((a, b) => a.at - b.at);
  }
}

function peakUnanswered(releases: Release[]): number {
  let unanswered: Release[] = [];
  let peak = 0;
  for (const release of releases) {
    unanswered = unanswered.filter(({ answeredAt }) => answeredAt > release.at);
    peak = Math.max(peak, unanswered.push(release));
  }
  return peak;
}

function judgeHost(host: number, releases: Release[], arrivals: number[], faults: Faults): void {
  const { rule, crawlDelayMs = 0 } = kindOf(host);
  const intervalMs = 1_000 / rule.requestsPerSecond;
  const pauses = releases.filter(({ pauseMs }) => pauseMs > 0);
  let fullAt = -Infinity;

  for (const [index, { at, by }] of releases.entries()) {
    const fail = (limit: string) => faults.add(limit, `host ${host}, release ${index}`);
    const sinceMs = (back: number) => by - (releases[index - back]?.at ?? -Infinity) + ROUNDING_MS;
    fullAt = Math.max(fullAt, at) + intervalMs;
    if (fullAt - by > rule.burstSize * intervalMs + ROUNDING_MS) fail("rate envelope");
    if (sinceMs(1) < crawlDelayMs) fail("Crawl-delay");
    if (rule.limits?.some(({ limit, per }) => sinceMs(limit) < per)) fail("window");
    if (pauses.some((it) => at > it.answeredAt && by + ROUNDING_MS < it.answeredAt + it.pauseMs))
      fail("pause");
  }
  if (peakUnanswered(releases) > (rule.maxConcurrencyPerHost ?? Infinity))
    faults.add("concurrency per host", `host ${host}`);

  // This ties the checks above to the server: nothing reached it but what had been released.
  const early = arrivals.findIndex((at, index) => at < (releases[index]?.at ?? Infinity));
  if (early >= 0) faults.add("every arrival was released", `host ${host}, arrival ${early}`);
}

/** Checks every limit. Returns the most attempts that were ever unanswered at once. */
export function judge(releases: Release[], arrivals: number[][], faults: Faults): number {
  const byHost = arrivals.map((): Release[] => []);
  for (const release of releases) byHost[release.host].push(release);
  for (const [host, own] of byHost.entries()) judgeHost(host, own, arrivals[host], faults);

  const peak = peakUnanswered(releases);
  if (peak > MAX_CONCURRENCY) faults.add("concurrency", `${peak} at once`);
  return peak;
}
