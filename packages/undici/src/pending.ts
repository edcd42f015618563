import type { Caller } from "./caller.js";

/** The callers with neither a response nor an error yet, which `close` awaits and `destroy` fails. */
export class PendingCallers {
  // Not a Set: under this churn its discarded tables keep finished requests alive for the collector.
  readonly #callers: Caller[] = [];
  readonly #onEmpty: (() => void)[] = [];

  add(caller: Caller): void {
    caller.pendingIndex = this.#callers.push(caller) - 1;
  }

  delete(caller: Caller): void {
    const last = this.#callers.pop() as Caller;
    if (last !== caller) {
      last.pendingIndex = caller.pendingIndex;
      this.#callers[last.pendingIndex] = last;
    }
    if (this.#callers.length > 0 || this.#onEmpty.length === 0) return;
    for (const resolve of this.#onEmpty.splice(0)) resolve();
  }

  async drained(): Promise<void> {
    if (this.#callers.length > 0) await new Promise<void>((resolve) => this.#onEmpty.push(resolve));
  }

  abortAll(reason: Error): void {
    for (const caller of [...this.#callers]) caller.abort(reason);
  }
}
