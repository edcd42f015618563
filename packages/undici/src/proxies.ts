import undici, { type Dispatcher } from "undici";
import type { Dispatch } from "./dialects.js";
import { hiddenField } from "./peer.js";
import { findHeader, withHeaders } from "./request-headers.js";
import { pathWithQuery } from "./target.js";

/** The options of the wrapped Agent that still apply behind a proxy. */
const KEPT_OPTIONS = [
  "allowH2",
  "bodyTimeout",
  "connectTimeout",
  "headersTimeout",
  "maxHeaderSize",
  "maxResponseSize",
  "strictContentLength",
];

interface Settings {
  readonly options: Record<string, unknown>;
  /** Undefined where they cannot be read: beneath an interceptor, or inside a `connect` function. */
  readonly tls: object | undefined;
}

function settingsOf(dispatcher: Dispatcher | undefined): Settings {
  const tunnelled = dispatcher && hiddenField(dispatcher, "proxy agent");
  const agent = tunnelled ?? dispatcher;
  const all = (agent && hiddenField(agent, "options")) as Record<string, unknown> | undefined;
  const kept = KEPT_OPTIONS.filter((name) => all?.[name] !== undefined);
  const options = Object.fromEntries(kept.map((name) => [name, all?.[name]]));
  const connect = tunnelled ? all?.requestTls : all?.connect;
  if (!all || typeof connect === "function") return { options, tls: undefined };
  return { options, tls: { allowH2: all.allowH2, ...(all.tls as object), ...(connect as object) } };
}

function refusal(message: string, cause?: unknown): Error {
  return Object.assign(new Error(message, { cause }), { code: "YOINK_PROXY_REFUSED" });
}

/** undici reports a refused tunnel as an abort, and before version 8 redials a dropped one forever. */
function tunnelClient(proxy: URL, options: object): Dispatcher {
  const pool = new undici.Pool(proxy.origin, options);
  const connect = pool.connect.bind(pool);
  return Object.assign(pool, {
    async connect(request: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> {
      const tunnel = await connect(request).catch((error: unknown) => {
        throw refusal(`The proxy ${proxy.host} did not open a tunnel.`, error);
      });
      if (tunnel.statusCode === 200) return tunnel;
      tunnel.socket.on("error", () => {}).destroy();
      throw refusal(`The proxy ${proxy.host} answered CONNECT with ${tunnel.statusCode}.`);
    },
  });
}

function authorizationFor({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  const pair = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  return `Basic ${Buffer.from(pair).toString("base64")}`;
}

/** The agents that carry requests through the `proxies` option, in place of the wrapped one. */
export class ProxyRoutes {
  readonly #settings: Settings;
  readonly #onTlsUnknown: () => void;
  readonly #agents = new Map<string, Dispatcher>();

  constructor(wrapped: Dispatcher | undefined, onTlsUnknown: () => void) {
    this.#settings = settingsOf(wrapped);
    this.#onTlsUnknown = onTlsUnknown;
  }

  get agents(): Dispatcher[] {
    return [...this.#agents.values()];
  }

  through(proxy: URL, target: URL): Dispatch {
    if (target.protocol === "https:" && !this.#settings.tls) this.#onTlsUnknown();
    const isPlain = target.protocol === "http:" && proxy.protocol === "http:";
    return (options, handler) => {
      const { origin } = target;
      if (!isPlain || options.upgrade || options.method === "CONNECT") {
        return this.#tunnelAgent(proxy).dispatch({ ...options, origin }, handler as never);
      }
      // Many proxies tunnel only to port 443, and undici's versions differ on when they ask to.
      const added: Record<string, string> = {
        host: findHeader(options.headers, "host") ?? target.host,
      };
      const authorization = authorizationFor(proxy);
      if (authorization) added["proxy-authorization"] = authorization;
      const path = pathWithQuery(options);
      const forwarded = {
        ...options,
        origin: proxy.origin,
        path: path[0] === "/" ? origin + path : path,
        query: undefined,
        headers: withHeaders(options.headers, added),
      };
      return this.#forwardingAgent().dispatch(forwarded, handler as never);
    };
  }

  #forwardingAgent(): Dispatcher {
    return this.#cached("forwarding", () => new undici.Agent(this.#settings.options));
  }

  #tunnelAgent(proxy: URL): Dispatcher {
    return this.#cached(proxy.href, () => {
      const { options, tls } = this.#settings;
      const isSocks = proxy.protocol.startsWith("socks");
      return new undici.ProxyAgent({
        ...options,
        uri: isSocks ? proxy.href : proxy.origin,
        token: isSocks ? undefined : authorizationFor(proxy),
        proxyTunnel: true,
        requestTls: tls,
        proxyTls: { ca: (tls as { ca?: string } | undefined)?.ca },
        clientFactory: tunnelClient,
      });
    });
  }

  #cached(key: string, create: () => Dispatcher): Dispatcher {
    const agent = this.#agents.get(key) ?? create();
    this.#agents.set(key, agent);
    return agent;
  }
}
