import { parseUrl, readHeader } from "@yoink/core/internal";
import type { Incoming } from "./transport.js";

export function isRedirect(status: number): boolean {
  return status === 301 || status === 302 || status === 303 || status === 307 || status === 308;
}

/** The Location of a redirect, as sent. */
export function locationOf({ status, headers }: Incoming): string | undefined {
  return isRedirect(status) ? readHeader(headers, "location") : undefined;
}

/** Header text is one character a byte, and servers put UTF-8 in it. */
export function resolveLocation(location: string, base: URL): URL | undefined {
  const escaped = location.replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  return parseUrl(escaped, base);
}
