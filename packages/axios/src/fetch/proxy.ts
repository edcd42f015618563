import { loadPeer } from "@yoink/http/internal";
import type { Dispatcher, Pool } from "undici";
import type { Config } from "../config.js";
import { basicAuthOf, basicAuthorization } from "../hop.js";

const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");

/** By the dispatcher that each stands in for, since its TLS settings are part of each connection. */
const agents = new WeakMap<object, Map<string, Dispatcher>>();

/** A dispatcher that sends through `proxy`, with the TLS settings of the one that it replaces. */
export async function proxyDispatcher(proxy: URL, config: Config): Promise<object> {
  const undici = await loadPeer(
    "undici",
    "proxies with axios's fetch adapter",
    () => import("undici"),
  );
  const { dispatcher } = (config.fetchOptions ?? {}) as { dispatcher?: object };
  const replaced: object = dispatcher ?? Reflect.get(globalThis, GLOBAL_DISPATCHER) ?? agents;
  const byProxy = agents.get(replaced) ?? new Map<string, Dispatcher>();
  const known = byProxy.get(proxy.href);
  if (known) return known;

  const tls = tlsSettingsOf(replaced);
  const credentials = basicAuthOf({}, proxy);
  const agent = new undici.ProxyAgent({
    uri: proxy.origin,
    token: credentials && basicAuthorization(credentials),
    requestTls: tls,
    proxyTls: { ca: tls.ca },
    clientFactory: (origin, options) => reportingRefusals(new undici.Pool(origin, options), proxy),
  });
  agents.set(replaced, byProxy.set(proxy.href, agent));
  return agent;
}

/** An Agent keeps its options under a symbol of its own. */
function tlsSettingsOf(dispatcher: object): { ca?: string } {
  const key = Object.getOwnPropertySymbols(dispatcher).find((it) => it.description === "options");
  const connect: unknown = key && Reflect.get(dispatcher, key)?.connect;
  return typeof connect === "object" ? { ...connect } : {};
}

/** undici reports a refused tunnel as an abort. */
function reportingRefusals(pool: Pool, proxy: URL): Dispatcher {
  const connect = pool.connect.bind(pool);
  const refusal = (cause: unknown): Error =>
    Object.assign(new Error(`The proxy ${proxy.host} did not open a tunnel.`, { cause }), {
      code: "YOINK_PROXY_REFUSED",
    });
  return Object.assign(pool, {
    async connect(request: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> {
      const tunnel = await connect(request).catch((error) => Promise.reject(refusal(error)));
      if (tunnel.statusCode === 200) return tunnel;
      tunnel.socket.on("error", () => {}).destroy();
      throw refusal(new Error(`It answered CONNECT with ${tunnel.statusCode}.`));
    },
  });
}
