import type {
  Address,
  Call,
  Claim,
  Conditions,
  Decision,
  Effect,
  Meter,
  Receipt,
} from "@yoink/core/internal";
import type { KeyNames } from "./keys.js";

/** A meter or an effect without its address: its kind, then its numbers. */
type Terms = (string | number)[];

export const CALL = { apply: 0, take: 1, peek: 2 };

/** JSON has no infinity. */
const finite = (value: number): number => Math.min(value, Number.MAX_VALUE);

function termsOf(meter: Meter): Terms {
  switch (meter.kind) {
    case "bucket":
      return ["bucket", meter.intervalMs, meter.burst, meter.cost, meter.creditMs, meter.lingerMs];
    case "mark":
      return ["mark", finite(meter.spanMs)];
    case "log":
      return ["log", finite(meter.limit), meter.cost, meter.spanMs, meter.grainMs];
    case "note":
      return ["note", meter.version];
  }
}

interface Space {
  /** Lua's index into KEYS, by key. */
  readonly keys: Map<string, number>;
  lastTerms: Terms;
  lastTermsIndex: number;
}

/**
 * A batch as the script's KEYS and ARGV. Lua spends its time making tables, so the calls are one
 * flat list of numbers, and meters that differ only in their key share their terms:
 *
 *     apply: 0, count, (key, terms)...
 *     take:  1 or 2, count of claims, (count of choices, (count of meters, (key, terms)...)...)...
 */
export class Request {
  readonly keys: string[];
  /** The JSON, then the text of each note. */
  readonly values = [""];
  readonly #names: KeyNames;
  readonly #spaces = new Map<string, Space>();
  readonly #terms: Terms[] = [];
  readonly #steps: number[] = [];

  constructor(names: KeyNames, calls: readonly Call[], { era, notAfter }: Conditions) {
    this.#names = names;
    this.keys = [names.format];
    for (const call of calls) {
      if (call.effects) this.#addEffects(call.effects);
      else this.#addClaims(call.claims, call.peek);
    }
    this.values[0] = JSON.stringify([this.#steps, this.#terms, era ?? false, notAfter ?? false]);
  }

  #addClaims(claims: readonly Claim[], peek: boolean): void {
    this.#steps.push(peek ? CALL.peek : CALL.take, claims.length);
    for (const claim of claims) {
      this.#steps.push(claim.length);
      for (const meters of claim) {
        this.#steps.push(meters.length);
        for (const meter of meters) this.#add(meter, termsOf(meter));
      }
    }
  }

  #addEffects(effects: readonly Effect[]): void {
    this.#steps.push(CALL.apply, effects.length);
    for (const effect of effects) this.#add(effect, this.#termsOfEffect(effect));
  }

  #termsOfEffect(effect: Effect): Terms {
    switch (effect.kind) {
      case "extend":
        return ["extend", finite(effect.forMs)];
      case "adjust":
        return ["adjust", effect.until, effect.by];
      case "cap": {
        const { limit, resetMs, keepMs, asOf, roundingMs } = effect;
        return ["cap", ...[limit, resetMs, keepMs, asOf, roundingMs].map(finite)];
      }
      case "note":
        return ["note", effect.version, this.values.push(effect.text), finite(effect.keepMs)];
      case "refund":
        return ["refund", effect.of, effect.at, effect.amount];
    }
  }

  #add(address: Address, terms: Terms): void {
    let space = this.#spaces.get(address.space);
    if (space === undefined) {
      space = { keys: new Map(), lastTerms: [], lastTermsIndex: 0 };
      this.#spaces.set(address.space, space);
    }
    let keyIndex = space.keys.get(address.key);
    if (keyIndex === undefined) {
      keyIndex = this.keys.push(this.#names.of(address));
      space.keys.set(address.key, keyIndex);
    }
    if (!isSame(terms, space.lastTerms)) {
      space.lastTerms = terms;
      space.lastTermsIndex = this.#terms.push(terms);
    }
    this.#steps.push(keyIndex, space.lastTermsIndex);
  }
}

function isSame(a: Terms, b: Terms): boolean {
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return a.length === b.length;
}

/** A granted claim's choice, or a refusal. A note is its version and text, further on in the reply. */
type Answer =
  number | [choice: number, meter: number, waitMs: number, crowded: boolean, note: number];

/** The reply is the time, the era, a JSON list of answers unless nothing ran, and then notes. */
export function decodeReceipt(reply: unknown[], calls: readonly Call[]): Receipt {
  // A client may be set up to return buffers.
  const [time, era = "", json, ...notes] = reply.map(String);
  const at = Number(time);
  if (json === undefined) return { at, era, decisions: undefined };

  const answers: Answer[] = JSON.parse(json);
  let next = 0;
  const decisions = calls.map((call) => {
    const decided: Decision[] = [];
    while (!call.effects && decided.length < call.claims.length) {
      const answer = answers[next++] as Answer;
      if (typeof answer === "number") {
        decided.push({ granted: true, choice: answer, at });
        continue;
      }
      const [choice, meter, waitMs, crowded, noteIndex] = answer;
      const note =
        noteIndex < 0
          ? undefined
          : { version: notes[noteIndex] as string, text: notes[noteIndex + 1] as string };
      decided.push({ granted: false, choice, meter, waitMs, crowded, note });
      break;
    }
    return decided;
  });
  return { at, era, decisions };
}
