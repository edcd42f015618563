import { hiddenField } from "@yoink/http/internal";
import undici, { type Dispatcher } from "undici";
import { BilingualAttempt } from "./attempt.js";
import { Caller } from "./caller.js";
import { type Dispatch, type DispatchOptions, type Handler, isModern } from "./dialects.js";
import { UNDICI_MAJOR } from "./peer.js";

/** What lies beneath us. A dialect that it is not known to take is translated. */
export interface Downstream {
  readonly dispatch: Dispatch;
  readonly takesLegacy: boolean;
  /** Not undici 7, whose early releases give a modern handler no raw headers. */
  readonly takesModern: boolean;
  /** Absent beneath an interceptor, which is given only a function. */
  readonly dispatcher?: Dispatcher | undefined;
  /** Where a Client or Pool sends everything, whatever `options.origin` says. */
  readonly fixedOrigin?: string | undefined;
}

/** undici 6 leaves the call's `dispatcher` in its options, which Node 26's own Agent refuses. */
function withoutDispatcher(options: DispatchOptions): DispatchOptions {
  if (!(options instanceof Object && "dispatcher" in options)) return options;
  const { dispatcher: _, ...rest } = options;
  return rest;
}

export function belowDispatcher(dispatcher: Dispatcher): Downstream {
  const isPeers = dispatcher instanceof undici.Dispatcher;
  return {
    dispatch: (options, handler) =>
      dispatcher.dispatch(withoutDispatcher(options), handler as never),
    takesLegacy: isPeers && UNDICI_MAJOR < 8,
    takesModern: isPeers && UNDICI_MAJOR > 7,
    dispatcher,
    fixedOrigin: (hiddenField(dispatcher, "url") as URL | undefined)?.origin,
  };
}

/** undici 8 tells an interceptor its Client's or Pool's origin. */
export function belowInterceptor(dispatch: Dispatch, origin: unknown): Downstream {
  return {
    dispatch,
    takesLegacy: UNDICI_MAJOR < 8,
    takesModern: UNDICI_MAJOR > 7,
    fixedOrigin: typeof origin === "string" ? origin : undefined,
  };
}

/** Sends a request on at once, ungoverned. */
export function passOn(below: Downstream, options: DispatchOptions, handler: Handler): boolean {
  if (isModern(handler) ? below.takesModern : below.takesLegacy) {
    return below.dispatch(options, handler);
  }
  const caller = new Caller(handler);
  caller.start();
  new BilingualAttempt(caller).send(below.dispatch, options).then(
    (reply) => reply.handOver(caller),
    (error) => caller.fail(error),
  );
  return true;
}
