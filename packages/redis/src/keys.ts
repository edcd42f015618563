import { hash } from "node:crypto";
import { type Address, Recent } from "@yoink/core/internal";

const REMEMBERED_HASHES = 10_000;
/** 120 bits of base64url, as core's `digest` gives, which is several times slower. */
const HASH_LENGTH = 20;

/** The names of one prefix's keys. They share a hash tag, so one script can use them all. */
export class KeyNames {
  readonly format: string;
  readonly #stem: string;
  readonly #hashes = new Recent<string>({ capacity: REMEMBERED_HASHES });

  constructor(prefix: string) {
    this.#stem = `${prefix}:{${prefix}}:`;
    this.format = `${this.#stem}format`;
  }

  /** Hashed, since a user's `key` function may return a secret. */
  of({ space, key }: Address): string {
    const hashed =
      this.#hashes.get(key) ??
      this.#hashes.set(key, hash("sha256", key, "base64url").slice(0, HASH_LENGTH));
    return `${this.#stem}${space}:${hashed}`;
  }
}
