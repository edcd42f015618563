import { answers, type Entry } from "./entry.js";
import type { CacheRequest } from "./request.js";

/** Stands for the objects around an entry, so that empty bodies cannot pile up unbounded. */
const OVERHEAD_BYTES = 512;

function sizeOf({ resource, identity, vary, variant, statusText, headers, body }: Entry): number {
  const texts = [resource, identity, vary, variant, statusText, ...Object.entries(headers).flat()];
  return texts.reduce((size, text) => size + text.length, OVERHEAD_BYTES + body.length);
}

/** The stored responses, within a byte bound. The least recently used go first. */
export class Shelf {
  /** Each with its size, in order of use. */
  readonly #sizes = new Map<Entry, number>();
  readonly #byResource = new Map<string, Entry[]>();
  #bytes = 0;
  #maxBytes = 0;

  get maxBytes(): number {
    return this.#maxBytes;
  }

  resize(maxBytes: number): void {
    this.#maxBytes = maxBytes;
    this.#trim();
  }

  find(request: CacheRequest): Entry | undefined {
    const entry = this.#byResource.get(request.resource)?.findLast((it) => answers(it, request));
    if (entry === undefined) return undefined;
    const size = this.#sizes.get(entry) as number;
    this.#sizes.delete(entry);
    this.#sizes.set(entry, size);
    return entry;
  }

  /** One that could never fit evicts nothing. */
  add(entry: Entry): void {
    const size = sizeOf(entry);
    if (size > this.#maxBytes) return;
    const siblings = this.#byResource.get(entry.resource);
    if (siblings) siblings.push(entry);
    else this.#byResource.set(entry.resource, [entry]);
    this.#sizes.set(entry, size);
    this.#bytes += size;
    this.#trim();
  }

  /** Removes a resource's entries: all of them, or those that `isOutdated` picks. */
  remove(resource: string, isOutdated: (entry: Entry) => boolean = () => true): void {
    const kept: Entry[] = [];
    for (const entry of this.#byResource.get(resource) ?? []) {
      if (isOutdated(entry)) {
        this.#bytes -= this.#sizes.get(entry) as number;
        this.#sizes.delete(entry);
      } else {
        kept.push(entry);
      }
    }
    if (kept.length > 0) this.#byResource.set(resource, kept);
    else this.#byResource.delete(resource);
  }

  #trim(): void {
    if (this.#bytes <= this.#maxBytes) return;
    for (const oldest of this.#sizes.keys()) {
      this.remove(oldest.resource, (entry) => entry === oldest);
      if (this.#bytes <= this.#maxBytes) return;
    }
  }
}
