import {
  type Attempt,
  type BuiltInVerdict,
  type Engine,
  printable,
  publicUrl,
} from "@yoink/core/internal";
import type { RobotsReading } from "./parse.js";
import type { RobotsFile } from "./registry.js";
import { overTurns } from "./slices.js";

const ADVICE =
  'Set robots.disallow to "enforce" to refuse such URLs, or to "ignore" to silence this.';

/** The file that an attempt comes under, and whose rules in it. */
export interface Visit {
  readonly file: RobotsFile;
  readonly agent: string;
}

/** Undefined while it is being worked out. */
interface Answer {
  isAllowed: boolean | undefined;
}

/** Applies Disallow. A check too long for one turn of the event loop is spread over several. */
export class Disallow {
  readonly #engine: Engine;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Throws for a disallowed URL, and defers one whose check is not over. */
  enforce(attempt: Attempt, visit: Visit): BuiltInVerdict | undefined {
    const { rules, url } = visit.file;
    if (rules === undefined) return undefined;
    const { isAllowed } = attempt.once(rules, () => {
      const answer: Answer = { isAllowed: rules.isAllowedIfQuick(attempt.url, visit.agent) };
      if (answer.isAllowed !== undefined) return answer;
      this.#checkSlowly(attempt, visit, rules, (found) => {
        answer.isAllowed = found;
        this.#engine.wake(url);
      });
      return answer;
    });
    if (isAllowed === true) return undefined;
    if (isAllowed === undefined) {
      return { kind: "defer", until: Infinity, reason: "robots", blocks: "host", on: url };
    }
    const message = `robots.txt disallows ${printable(publicUrl(attempt.url))}.`;
    throw attempt.error("YOINK_DISALLOWED", message, "robots");
  }

  /** Once for each file, so URLs that leave during a slow check need none of their own. */
  warn(attempt: Attempt, visit: Visit): void {
    const { file, agent } = visit;
    if (file.rules === undefined || file.hasWarnedOfDisallow || file.checking) return;
    const isAllowed = file.rules.isAllowedIfQuick(attempt.url, agent);
    if (isAllowed === false) this.#announce(attempt, file);
    if (isAllowed !== undefined) return;
    this.#checkSlowly(attempt, visit, file.rules, (found) => {
      if (!found) this.#announce(attempt, file);
    });
  }

  #announce({ url, host }: Attempt, file: RobotsFile): void {
    file.hasWarnedOfDisallow = true;
    this.#engine.events.warn(
      `robots.txt disallows ${printable(publicUrl(url))}, which is being sent all the same. ${ADVICE}`,
      host.name,
    );
  }

  /** One at a time for each file, or the slices of a whole queue would run in the same turn. */
  #checkSlowly(
    attempt: Attempt,
    { file, agent }: Visit,
    rules: RobotsReading,
    onAnswer: (isAllowed: boolean) => void,
  ): void {
    const checking = Promise.resolve(file.checking).then(async () => {
      const isWanted = !attempt.signal?.aborted && !this.#engine.isClosed;
      if (isWanted) {
        onAnswer(await overTurns(rules.isAllowedInSlices(attempt.url, agent), this.#engine.clock));
      }
      if (file.checking === checking) file.checking = undefined;
    });
    file.checking = checking;
  }
}
