import type { Agent, ClientRequest } from "node:http";
import type { AgentOptions } from "node:https";
import { loadPeer, proxyRefusal, userinfoAuthorization, YoinkError } from "@yoink/http/internal";
import type { NativeRequestOptions, Options } from "got";

// What a caller's own HTTPS agent may say about the target's TLS.
const TLS_OPTIONS = [
  "ca",
  "cert",
  "checkServerIdentity",
  "ciphers",
  "crl",
  "ecdhCurve",
  "key",
  "maxVersion",
  "minVersion",
  "passphrase",
  "pfx",
  "rejectUnauthorized",
  "secureContext",
  "secureOptions",
  "secureProtocol",
  "servername",
  "sigalgs",
] as const;

const PURPOSE = "to send got's requests through a proxy";

// Keyed by the pool's own URL objects, so that a proxy's agents go when its pool does.
const agents = { plain: new WeakMap<URL, Agent>(), tunnel: new WeakMap<URL, Agent>() };

/** The same request over HTTP/1.1, with no way to connect but through `proxy`. */
export async function throughProxy(
  proxy: URL,
  options: Options,
  native: NativeRequestOptions,
): Promise<NativeRequestOptions> {
  if (native.socketPath) {
    throw new YoinkError(
      "YOINK_CONFIG",
      'A proxy cannot reach a unix socket. Add "unix" to exclude, or leave proxies out.',
    );
  }
  const isSecure = (options.url as URL).protocol === "https:";
  return {
    ...native,
    ...(isSecure && tlsOptionsOf(options.agent.https)),
    agent: await agentFor(proxy, isSecure),
    createConnection: undefined,
    h2session: undefined,
    ALPNProtocols: undefined,
    timeout: undefined,
  } as NativeRequestOptions;
}

/** The agent would otherwise pass the proxy's refusal off as the target's response. */
export function failIfTunnelRefused(request: ClientRequest, proxy: URL): void {
  request.once("proxyConnect", ({ statusCode }: { statusCode: number }) => {
    if (statusCode !== 200) request.destroy(proxyRefusal(proxy, statusCode));
  });
}

async function agentFor(proxy: URL, isSecure: boolean): Promise<Agent> {
  const cache = isSecure ? agents.tunnel : agents.plain;
  const cached = cache.get(proxy);
  if (cached) return cached;
  const ProxyAgent = isSecure
    ? (await loadPeer("https-proxy-agent", PURPOSE, () => import("https-proxy-agent")))
        .HttpsProxyAgent
    : (await loadPeer("http-proxy-agent", PURPOSE, () => import("http-proxy-agent")))
        .HttpProxyAgent;
  // A response leads to its agent, so the password stays in a closure, where no log can find it.
  const agent =
    cache.get(proxy) ??
    new ProxyAgent(proxy.origin, { keepAlive: true, headers: () => authorizationFor(proxy) });
  cache.set(proxy, agent);
  return agent;
}

function authorizationFor(proxy: URL): Record<string, string> {
  const authorization = userinfoAuthorization(proxy);
  return authorization ? { "Proxy-Authorization": authorization } : {};
}

function tlsOptionsOf(agent: unknown): AgentOptions {
  const own = (agent as { options?: AgentOptions } | undefined)?.options ?? {};
  const names = TLS_OPTIONS.filter((name) => own[name] !== undefined);
  return Object.fromEntries(names.map((name) => [name, own[name]]));
}
