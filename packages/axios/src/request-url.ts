import { parseUrl } from "@yoink/http/internal";
import { Axios, type AxiosAdapter, isAxiosError } from "axios";
import type { Config } from "./config.js";

// `axios.getUri` would mix in the global defaults.
const withoutDefaults = new Axios({});
const SOCKET_BASE = new URL("http://localhost");

/** Where a call goes, or undefined when it names no host: its adapter then answers as usual. */
export function requestUrl(config: Config, adapter: AxiosAdapter): URL | undefined {
  const { url, baseURL, params, paramsSerializer, allowAbsoluteUrls, socketPath } = config;
  const base = socketPath ? SOCKET_BASE : pageUrl();
  if (typeof url === "string" && !baseURL && !params) return parseUrl(url, base);
  try {
    const parts = { url, baseURL, params, paramsSerializer, allowAbsoluteUrls };
    return parseUrl(String(withoutDefaults.getUri({ ...parts, socketPath, adapter }) ?? ""), base);
  } catch (error) {
    // axios checks for a missing URL only when it sees one of its own adapters, and it saw ours.
    if (url == null && isAxiosError(error)) throw Object.assign(error, { config });
    return undefined;
  }
}

/** Under jsdom, axios resolves a relative URL against the page. */
function pageUrl(): URL | undefined {
  const href = (globalThis as { window?: { location?: { href?: string } } }).window?.location?.href;
  return href ? parseUrl(href) : undefined;
}
