import { Ambient } from "./ambient.js";
import { processWide } from "./process-wide.js";
import type { StackLayer } from "./transport.js";

/** Something that sends, and may do so through another of our adapters. */
export interface Sender {
  readonly reaches?: StackLayer | undefined;
}

interface Marker {
  readonly sender: Sender;
  readonly origin: string;
  /** A pooled socket keeps the context that opened it, so a marker must lapse. */
  isActive: boolean;
}

const stack = processWide("stack", () => ({
  layers: new Set<StackLayer>(),
  marker: new Ambient<Marker>(),
}));

export function declareLayer(layer: StackLayer): void {
  stack.layers.add(layer);
}

/** Sends so that any adapter beneath lets the request through. Free when there can be none. */
export function sendMarked<Result>(
  sender: Sender,
  url: URL,
  send: () => Promise<Result>,
): Promise<Result> {
  const { reaches } = sender;
  if (reaches === undefined || !(stack.layers.has(reaches) || stack.layers.has("dispatcher")))
    return send();
  const marker = { sender, origin: url.origin, isActive: true };
  return stack.marker.run(marker, send).finally(() => {
    marker.isActive = false;
  });
}

/** The outer adapter's request that this one is part of, if any. */
export function outerSender(url: URL): Sender | undefined {
  const marker = stack.marker.get();
  return marker?.isActive && marker.origin === url.origin ? marker.sender : undefined;
}
