import type { HeaderRecord } from "@yoink/http/internal";
import type { DispatchOptions } from "./dialects.js";

type RequestHeaders = DispatchOptions["headers"];
type Entry = [name: string, value: string | string[] | undefined];

/**
 * A copy as an object or a flat list. undici reads headers during the call, so callers reuse and
 * change theirs straight after it, and an iterator can be read only once.
 */
export function snapshotHeaders(headers: RequestHeaders): RequestHeaders {
  if (typeof headers !== "object" || headers === null) return headers;
  if (Array.isArray(headers)) return headers.slice();
  if (!(Symbol.iterator in headers)) return { ...headers };
  const pairs = [...headers];
  const isWellFormed = pairs.every((pair) => Array.isArray(pair) && pair.length === 2);
  // Malformed pairs stay pairs, for undici to refuse in its own words.
  return isWellFormed ? (pairs.flat() as string[]) : new Set(pairs);
}

function entriesOf(snapshot: RequestHeaders): Entry[] {
  if (!Array.isArray(snapshot)) return Object.entries(snapshot ?? {});
  const entries: Entry[] = [];
  for (let i = 0; i < snapshot.length; i += 2) entries.push([String(snapshot[i]), snapshot[i + 1]]);
  return entries;
}

/** Lower-case names, with repeated headers gathered. */
export function toRecord(snapshot: RequestHeaders): HeaderRecord {
  const record: Record<string, string | string[]> = Object.create(null);
  for (const [name, value] of entriesOf(snapshot)) {
    if (value === undefined) continue;
    const key = name.toLowerCase();
    const earlier = record[key];
    record[key] = earlier === undefined ? (value ?? "") : [earlier, value].flat();
  }
  return record;
}

/** The first header called `name`, which is lower case. Cheaper than `toRecord`. */
export function findHeader(snapshot: RequestHeaders, name: string): string | undefined {
  if (!snapshot) return undefined;
  for (const [key, value] of entriesOf(snapshot)) {
    if (key.length !== name.length || value === undefined) continue;
    if (key.toLowerCase() === name) return String(value ?? "");
  }
  return undefined;
}

/** `added` has lower-case names, and replaces headers of the same name. */
export function withHeaders(
  snapshot: RequestHeaders,
  added: Record<string, string>,
): RequestHeaders {
  const kept = entriesOf(snapshot).filter(([name]) => !Object.hasOwn(added, name.toLowerCase()));
  const entries = [...kept, ...Object.entries(added)];
  return Array.isArray(snapshot) ? (entries.flat() as string[]) : Object.fromEntries(entries);
}
