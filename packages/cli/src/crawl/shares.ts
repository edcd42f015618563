import { DEFAULT_BUCKET, parseDuration } from "@yoink/core/internal";
import type { YoinkOptions } from "@yoink/fetch";
import { layersOf } from "../setup.js";

const SPARE_URLS = 8;
const MAX_WINDOW = 2_000;
/** Shares stop shrinking at this many hosts, most of which are idle at any moment. */
const MAX_SHARERS = 10;

/** Enough URLs waiting for one host that its burst and its request delay never cost it rate. */
export function windowFor(options: YoinkOptions): number {
  const most = (values: (number | undefined)[]): number =>
    values.reduce((max: number, value) => Math.max(max, value ?? 0), 0);
  const layers = layersOf(options);
  const rate = most(layers.map((it) => it.requestsPerSecond ?? DEFAULT_BUCKET.requestsPerSecond));
  const delayMs = most(layers.map(({ requestDelay = "0s" }) => parseDuration(`${requestDelay}`)));
  const burst = most(layers.map(({ burstSize }) => burstSize));
  return Math.min(MAX_WINDOW, Math.ceil(SPARE_URLS + burst + (rate * delayMs) / 1_000));
}

/** The connections that one host may hold, so that a slow one cannot take them all. */
export function shareOf(maxConcurrency: number, busyHosts: number): number {
  return Math.max(1, Math.floor(maxConcurrency / Math.min(Math.max(busyHosts, 1), MAX_SHARERS)));
}
