import { YoinkError } from "@yoink/core";
import { loadPeer } from "../peers.js";

interface Undici {
  ProxyAgent: new (options: object) => object;
}

const agents = new WeakMap<URL, object>();
// Not a literal, so that a bundler leaves this optional peer alone.
const UNDICI = ["undici"].join();

/** What to add to a fetch's `init` to send it through `proxy`. */
export async function proxyInit(proxy: URL): Promise<object> {
  const versions = globalThis.process?.versions;
  if (versions?.bun) return { proxy: proxy.href };
  if (versions?.node === undefined || versions.deno) {
    throw new YoinkError(
      "YOINK_CONFIG",
      "This runtime's fetch cannot use proxies. Leave the proxies option out.",
    );
  }
  const load = (): Promise<Undici> => import(/* webpackIgnore: true */ /* @vite-ignore */ UNDICI);
  const { ProxyAgent } = await loadPeer(UNDICI, "proxies with fetch", load);
  if (!agents.has(proxy)) agents.set(proxy, new ProxyAgent({ uri: proxy.href }));
  return { dispatcher: agents.get(proxy) };
}
