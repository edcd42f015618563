import { createHash } from "node:crypto";
import {
  type Call,
  type Conditions,
  type Link,
  LinkError,
  messageOf,
  type Receipt,
} from "@yoink/core/internal";
import type { Scripting } from "./client.js";
import { KeyNames } from "./keys.js";
import { FORMAT, SCRIPT } from "./script.js";
import { decodeReceipt, Request } from "./wire.js";

const SHA = createHash("sha1").update(SCRIPT).digest("hex");

/** Refusals that pass by themselves, and that come before the script has written anything. */
const PASSING =
  /\b(LOADING|BUSY|READONLY|OOM|MISCONF|NOREPLICAS|MASTERDOWN|CLUSTERDOWN|TRYAGAIN)\b/;
const LASTING = /\b(NOAUTH|WRONGPASS|NOPERM|CROSSSLOT|unknown command|user_script)\b/;

/** Runs each batch as one script, in one round trip. */
export class RedisLink implements Link {
  readonly name = "Redis";
  readonly #client: Scripting;
  readonly #prefix: string;
  readonly #names: KeyNames;
  #wasConnected = false;

  constructor(client: Scripting, prefix: string) {
    this.#client = client;
    this.#prefix = prefix;
    this.#names = new KeyNames(prefix);
  }

  async run(calls: readonly Call[], conditions: Conditions): Promise<Receipt> {
    const client = this.#client;
    // A client that is making its first connection may queue the command. A lost one is an outage.
    if (this.#wasConnected && !client.isConnected()) {
      throw new LinkError("the client is not connected", { isFault: false });
    }
    const { keys, values } = new Request(this.#names, calls, conditions);
    let reply: unknown;
    try {
      reply = await client.runSha(SHA, keys, values).catch((error: unknown) => {
        if (!messageOf(error).includes("NOSCRIPT")) throw error;
        return client.runSource(SCRIPT, keys, values);
      });
    } catch (error) {
      throw this.#explain(error);
    }
    this.#wasConnected ||= client.isConnected();
    return decodeReceipt(reply as unknown[], calls);
  }

  #explain(error: unknown): unknown {
    const message = messageOf(error);
    if (PASSING.test(message)) return new LinkError(message, { isFault: false });
    const [, format] = /YOINKFORMAT (\d+)/.exec(message) ?? [];
    let problem: string;
    if (format !== undefined) {
      problem = `has format ${format}, from a newer yoink, and this one reads format ${FORMAT}. Upgrade yoink, or choose another prefix.`;
    } else if (message.includes("YOINKFOREIGN")) {
      problem = "holds keys that yoink did not write. Choose another prefix.";
    } else if (LASTING.test(message)) {
      problem = `cannot be used (${message}).`;
    } else {
      return error;
    }
    return new LinkError(`The Redis prefix "${this.#prefix}" ${problem}`, { isFault: true });
  }
}
