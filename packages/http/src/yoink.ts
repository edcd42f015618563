import type { Duration, Explanation } from "@yoink/core";
import {
  type Controls,
  controlsOf,
  type Parsed,
  type YoinkOptions,
  yoinkOptions,
} from "@yoink/core/internal";
import { Instance } from "./instance.js";
import { processWide } from "./process-wide.js";
import { declareLayer } from "./stacking.js";
import type { Governor, StackLayer } from "./transport.js";

/** One set of limits, which any number of clients can share. */
export interface Yoink extends Controls<YoinkOptions> {
  /**
   * When a GET of `url` could leave, and what binds. Spends nothing, and sends nothing unless
   * `fetchRobots` lets it read a robots.txt that it does not have, with the platform's fetch.
   */
  explain(
    url: string | URL,
    options?: { fetchRobots?: boolean; userAgent?: string },
  ): Promise<Explanation>;
  /** Runs any async work as one request to `url`. Requests made inside it need no slot. */
  schedule<Value>(url: string | URL, fn: () => Value): Promise<Awaited<Value>>;
  /** Applies to the requests made inside `fn`. */
  with<Value>(
    options: { priority?: number; cost?: number; maxWait?: Duration },
    fn: () => Value,
  ): Value;
}

const GOVERNOR = Symbol.for("yoink.governor");
type Connected = Yoink & { readonly [GOVERNOR]: Governor };

const read = (options: YoinkOptions): Parsed => yoinkOptions.read(options, []);

export function createYoink(options: YoinkOptions = {}): Yoink {
  const instance = new Instance(read(options));
  const yoink: Yoink = {
    ...controlsOf(instance.engine, read),
    explain: (url, explainOptions) => instance.explain(url, explainOptions),
    schedule: (url, fn) => instance.schedule(url, fn),
    with: (terms, fn) => instance.with(terms, fn),
  };
  return Object.defineProperty(yoink, GOVERNOR, { value: instance });
}

function isYoink(source: unknown): source is Connected {
  return typeof source === "object" && source !== null && GOVERNOR in source;
}

/** An adapter's way in. `layer` is for one that can sit beneath another. */
export function connect(
  source?: YoinkOptions | Yoink,
  layer?: StackLayer,
): Governor & { readonly yoink: Yoink } {
  const given = source === undefined ? processWide("default", createYoink) : source;
  const yoink = (isYoink(given) ? given : createYoink(given as YoinkOptions)) as Connected;
  const governor = yoink[GOVERNOR];
  if (layer !== undefined) declareLayer(layer);
  return {
    yoink,
    governs: (url) => governor.governs(url),
    excludes: (url) => governor.excludes(url),
    warn: (message) => governor.warn(message),
    begin: (url) => governor.begin(url),
    run: (hop, call) => governor.run(hop, call),
  };
}
