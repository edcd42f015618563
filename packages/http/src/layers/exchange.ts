import type { ResponseInfo } from "@yoink/core";
import {
  formatDuration,
  type Judgement,
  type Outcome,
  outcomeOf,
  type Permit,
} from "@yoink/core/internal";
import { reportCredential } from "../credentials.js";
import { isEventStream, judge, responseInfoOf } from "../inspect.js";
import { isRedirect } from "../redirects.js";
import { sendMarked } from "../stacking.js";
import type { Hop, Reply } from "../transport.js";
import type { Services } from "./layer.js";

/** A response that nobody has begun to read by now gives up its slot. */
const UNREAD_MS = 100;

/** One attempt, from its release until its slot is free. */
export class Exchange<Native> {
  readonly permit: Permit;
  /** Unset when the client threw, and `outcome.error` is what it threw. */
  reply: Reply<Native> | undefined = undefined;
  outcome!: Outcome;
  judgement: Judgement | undefined = undefined;
  /** A proxy or a key was at fault, so the request was not carried out and another may do. */
  deservesAnother = false;
  readonly #services: Services;
  readonly #hop: Hop<Native>;
  #proxy: URL | undefined = undefined;
  #cancelTimeout: (() => void) | undefined = undefined;

  constructor(services: Services, hop: Hop<Native>, permit: Permit) {
    this.#services = services;
    this.#hop = hop;
    this.permit = permit;
  }

  send(extraHeaders: Record<string, string> | undefined): Promise<Reply<Native>> {
    const hop = this.#hop;
    // It may have been aborted since its release, and axios would send it all the same.
    if (hop.signal?.aborted) throw hop.signal.reason;
    const { scope, settings } = this.permit.attempt;
    const { credential } = scope;
    this.#proxy = this.#services.proxies.next(settings.proxies);
    const extras = {
      headers: credential
        ? { ...extraHeaders, [credential.header]: credential.value }
        : extraHeaders,
      proxy: this.#proxy,
      signal: settings.timeout < Infinity ? this.#startTimeout(settings.timeout) : undefined,
    };
    return sendMarked(hop, hop.url, () => hop.send(extras));
  }

  /** Tells the engine how it went. Returns a promise only when there is something to wait for. */
  conclude(reply: Reply<Native> | undefined, error: unknown): Promise<void> | undefined {
    this.reply = reply;
    const { classify, limits } = this.permit.attempt.settings;
    if (reply && (classify || limits.some(hasSettle))) return this.#inspect(reply);
    this.#answer(error);
    return this.permit.stored;
  }

  /** The reply is the caller's now. Its slot lasts as long as they read it, where that matters. */
  handOver(reply: Reply<Native>): void {
    const { engine } = this.#services;
    const { maxConcurrencyPerHost, timeout } = this.permit.attempt.settings;
    const isEndAwaited =
      Math.min(engine.rules.maxConcurrency, maxConcurrencyPerHost, timeout) < Infinity;
    if (!isEndAwaited || isRedirect(reply.status)) {
      this.end();
      return;
    }
    let hasEnded = false;
    let cancelTimer: (() => void) | undefined;
    const end = (): void => {
      hasEnded = true;
      cancelTimer?.();
      this.end();
    };
    const poll = (): void => {
      cancelTimer = engine.clock.setTimer(
        () => (reply.isBeingRead() ? poll() : end()),
        UNREAD_MS,
        true,
      );
    };
    reply.watch(end);
    if (!hasEnded) poll();
  }

  end(): void {
    this.#cancelTimeout?.();
    this.permit.finish();
  }

  #answer(error: unknown): void {
    const { engine, proxies } = this.#services;
    const { status, headers } = this.reply ?? {};
    const isAbort = status === undefined && this.#hop.signal?.aborted === true;
    const isProxyDead =
      this.#proxy !== undefined && !isAbort && proxies.report(this.#proxy, { status, error });
    const isKeyRefused = reportCredential(engine, this.permit.attempt, status);
    this.deservesAnother = isProxyDead || isKeyRefused;
    this.outcome = this.permit.answer({
      status,
      headers,
      error,
      judgement: this.judgement,
      isAbort,
      isProxyDead,
    });
  }

  async #inspect(reply: Reply<Native>): Promise<void> {
    const { permit } = this;
    const { clock } = this.#services.engine;
    const response = responseInfoOf(reply, clock);
    // A throttle in the headers must pause the host now, not once its body has been read.
    const isKnownThrottle = outcomeOf(reply, clock.wallNow()).isThrottle;
    if (isKnownThrottle) this.#answer(undefined);
    await this.#judge(reply, response);
    if (!isKnownThrottle) this.#answer(undefined);
    else this.#lengthenPause(this.judgement?.retryAfterMs);

    if (
      permit.attempt.settings.limits.some(hasSettle) &&
      this.outcome.isSuccess &&
      !isRedirect(reply.status)
    ) {
      const settled = permit.settle(response);
      if (!isEventStream(reply)) await settled;
    }
    await permit.stored;
  }

  async #judge(reply: Reply<Native>, response: ResponseInfo): Promise<void> {
    const { classify } = this.permit.attempt.settings;
    if (
      classify === undefined ||
      reply.status < 200 ||
      isRedirect(reply.status) ||
      reply.status === 304
    )
      return;
    try {
      this.judgement = await judge(classify, response);
    } catch (error) {
      this.permit.fault = { error };
    }
  }

  #lengthenPause(waitMs: number | undefined): void {
    if (waitMs === undefined) return;
    const { outcome, permit } = this;
    const pauseMs = Math.max(waitMs, outcome.namedWaitMs ?? 0);
    this.outcome = { ...outcome, namedWaitMs: pauseMs, pauseMs };
    permit.record([permit.attempt.pause(pauseMs, this.#services.engine.clock.now())]);
  }

  #startTimeout(timeoutMs: number): AbortSignal {
    const controller = new AbortController();
    const expire = (): void => {
      const message = `A request to ${this.permit.attempt.host.name} took longer than its timeout, ${formatDuration(timeoutMs)}.`;
      controller.abort(new DOMException(message, "TimeoutError"));
    };
    this.#cancelTimeout = this.#services.engine.clock.setTimer(expire, timeoutMs);
    return controller.signal;
  }
}

function hasSettle({ settle }: { settle: unknown }): boolean {
  return settle !== undefined;
}
