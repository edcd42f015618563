import { hash } from "node:crypto";
import type { Address } from "@yoink/core/internal";

/** 120 bits of base64url, as core's `digest` gives, which is several times slower. */
const HASH_LENGTH = 20;

/** The names of one prefix's keys. They share a hash tag, so one script can use them all. */
export class KeyNames {
  readonly format: string;
  readonly #stem: string;
  /** A request's meters mostly share a key. Remembering more would cost as much as hashing. */
  #lastKey: string | undefined = undefined;
  #lastHash = "";

  constructor(prefix: string) {
    this.#stem = `${prefix}:{${prefix}}:`;
    this.format = `${this.#stem}format`;
  }

  /** Hashed, since a user's `key` function may return a secret. */
  of({ space, key }: Address): string {
    if (key !== this.#lastKey) {
      this.#lastKey = key;
      this.#lastHash = hash("sha256", key, "base64url").slice(0, HASH_LENGTH);
    }
    return `${this.#stem}${space}:${this.#lastHash}`;
  }
}
