import { YoinkError } from "@yoink/core";
import { loadPeer } from "../peers.js";
import { PROXY_AUTHENTICATION_REQUIRED, proxyRefusal } from "../proxies.js";
import { canForward, forwardedHeaders, ProxyAgents, type Undici } from "./undici-proxy.js";

interface DispatchOptions {
  origin: string;
  path: string;
  headers: Record<string, string>;
}

/** fetch's handler, in whichever of undici's two dialects this Node speaks. */
interface Handler {
  onHeaders?(status: number, ...rest: unknown[]): unknown;
  onResponseStart?(
    controller: { abort(error: Error): void },
    status: number,
    ...rest: unknown[]
  ): unknown;
}

interface Dispatcher {
  dispatch(options: never, handler: never): boolean;
}

type Peer = Undici & { Dispatcher1Wrapper?: new (modern: Dispatcher) => Dispatcher };

const GLOBAL_SLOTS = [
  Symbol.for("undici.globalDispatcher.2"),
  Symbol.for("undici.globalDispatcher.1"),
];
// Not a literal, so that a bundler leaves this optional peer alone.
const UNDICI = ["undici"].join();

/** By the dispatcher that they stand in for, since its TLS settings are part of each connection. */
const agentsByReplaced = new WeakMap<object, ProxyAgents>();

/** What to add to a fetch's `init`, of which `given` is the rest, to send it through `proxy`. */
export async function proxyInit(proxy: URL, given: { dispatcher?: unknown } = {}): Promise<object> {
  const versions = globalThis.process?.versions;
  if (versions?.bun) return { proxy: proxy.href };
  if (versions?.node === undefined || versions.deno) {
    throw new YoinkError(
      "YOINK_CONFIG",
      "This runtime's fetch cannot use proxies. Leave the proxies option out.",
    );
  }
  const load = (): Promise<Peer> => import(/* webpackIgnore: true */ /* @vite-ignore */ UNDICI);
  const undici = await loadPeer(UNDICI, "proxies with fetch", load);
  const replaced: object =
    given.dispatcher ??
    GLOBAL_SLOTS.map((slot) => Reflect.get(globalThis, slot)).find(Boolean) ??
    undici;
  const agents = agentsByReplaced.get(replaced) ?? new ProxyAgents(undici, replaced);
  agentsByReplaced.set(replaced, agents);

  function dispatch(options: DispatchOptions, handler: Handler): boolean {
    const target = new URL(options.origin);
    const isForwarded = canForward(proxy, target);
    const agent = isForwarded ? agents.forwarding() : agents.tunnelling(proxy);
    // undici 8 speaks only the newer dialect, and Node's fetch before 26 only the older.
    const speaker =
      undici.Dispatcher1Wrapper && !handler.onResponseStart
        ? new undici.Dispatcher1Wrapper(agent)
        : agent;
    if (!isForwarded) return speaker.dispatch(options as never, handler as never);
    const headers = { ...forwardedHeaders(proxy, target.host), ...options.headers };
    const forwarded = {
      ...options,
      origin: proxy.origin,
      path: target.origin + options.path,
      headers,
    };
    return speaker.dispatch(forwarded as never, reportingRefusals(handler, proxy) as never);
  }
  return { dispatcher: { dispatch } };
}

/** fetch turns a 407 into a network error that no longer says so. */
function reportingRefusals(handler: Handler, proxy: URL): Handler {
  const { onHeaders, onResponseStart } = handler;
  const guarded: Handler = Object.create(handler);
  if (onHeaders) {
    guarded.onHeaders = (status, ...rest) => {
      if (status === PROXY_AUTHENTICATION_REQUIRED) throw proxyRefusal(proxy, status);
      return onHeaders.call(guarded, status, ...rest);
    };
  }
  if (onResponseStart) {
    guarded.onResponseStart = (controller, status, ...rest) =>
      status === PROXY_AUTHENTICATION_REQUIRED
        ? controller.abort(proxyRefusal(proxy, status))
        : onResponseStart.call(guarded, controller, status, ...rest);
  }
  return guarded;
}
