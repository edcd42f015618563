import type { Engine } from "@yoink/core/internal";
import { Cache } from "../cache/cache.js";
import { CacheRequest } from "../cache/request.js";
import type { Send, Services } from "./layer.js";

const SAFE_METHODS = ["GET", "HEAD", "OPTIONS", "TRACE"];

/** The instance's one bound: the top level's `maxBytes`, else the largest that a host rule asks for. */
function boundOf({ options, base }: Engine["rules"]): number {
  const rules = [options, ...(options.hosts?.values() ?? [])];
  const caches = rules.flatMap(({ cache }) => (cache?.isOn ? [cache] : []));
  if (caches.length === 0) return 0;
  return (
    options.cache?.maxBytes ??
    Math.max(...caches.map(({ maxBytes = base.cache.maxBytes }) => maxBytes))
  );
}

/** Answers GETs from the cache where it can, and tells it of writes. */
export function cacheLayer({ engine }: Services, next: Send): Send {
  let cache: Cache | undefined;
  let sizedFor: Engine["rules"] | undefined;

  return (hop, call) => {
    const settings = engine.settingsFor(hop.url);
    if (!settings.cache.isOn && cache === undefined) return next(hop, call);

    cache ??= new Cache(engine, next);
    if (sizedFor !== engine.rules) cache.shelf.resize(boundOf(engine.rules));
    sizedFor = engine.rules;
    // Also where `configure` has turned the cache off, since it may turn it on again.
    if (!SAFE_METHODS.includes(hop.method)) return cache.write(hop, call);
    if (hop.method !== "GET" || !settings.cache.isOn || !engine.isOpen) return next(hop, call);

    const request = new CacheRequest(hop, call, settings);
    return request.mode === "no-store" ? next(hop, call) : cache.read(hop, call, request);
  };
}
