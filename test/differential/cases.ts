import fc from "fast-check";

/** `{a}` and `{b}` stand for the two servers' hosts. None of these leads anywhere else. */
const USUAL_LOCATIONS = ["/next", "http://{a}/same?x=1", "http://{b}/other", "//{b}/", "sibling"];
const ODD_LOCATIONS = [
  [],
  [""],
  ["?only=query"],
  ["#fragment"],
  ["/next#fragment"],
  ["../../up/./"],
  ["/a b?c d"],
  ["/%zz%41"],
  ["/caf\xc3\xa9?q=\xc3\xa9"],
  ["/caf\xe9"],
  ["\\back\\slash"],
  ["HTTP://{b}/UPPER"],
  ["http://user:p%40ss@{a}/"],
  ["http://user:pass@{b}/"],
  ["/first", "/second"],
  ["http://"],
  ["http://[/"],
  ["data:,text"],
  ["ftp://{b}/"],
];

const HEADERS: [string, string][] = [
  ["Authorization", "Bearer token"],
  ["Cookie", "a=1; b=2"],
  ["Proxy-Authorization", "Basic dTpw"],
  ["Content-Type", "text/x-custom; charset=utf-8"],
  ["Content-Language", "en"],
  ["Accept", "application/json"],
  ["Accept-Encoding", "identity"],
  ["User-Agent", "Probe/1.0"],
  ["Range", "bytes=0-"],
  ["If-None-Match", '"v1"'],
  ["Cache-Control", "no-cache"],
  ["Idempotency-Key", "k1"],
  ["Referer", "http://{a}/from"],
  ["X-Empty", ""],
  ["X-Padded", "  padded "],
  ["X-Latin", "caf\xe9"],
  ["X-Twice", "one"],
  ["X-Twice", "two"],
];

const RESPONSE_HEADERS = [
  "Content-Type: application/json",
  "content-type: text/plain; charset=latin1",
  "Set-Cookie: a=1",
  "set-cookie: b=2; Path=/",
  "X-Twice: one",
  "X-TWICE: two",
  "X-Empty:",
  "X-Latin: caf\xe9",
  'ETag: "v1"',
  "Cache-Control: max-age=60",
  "Referrer-Policy: no-referrer",
  "Connection: close",
];

const mostly = <T, U>(usual: fc.Arbitrary<T>, rare: fc.Arbitrary<U>, weight = 3) =>
  fc.oneof({ arbitrary: usual, weight }, { arbitrary: rare, weight: 1 });
const seldom = <const T>(...values: T[]) =>
  mostly(fc.constant(undefined), fc.constantFrom(...values));

const header = fc
  .tuple(fc.constantFrom(...HEADERS), fc.constantFrom("toString", "toLowerCase", "toUpperCase"))
  .map(([[name, value], recase]): [string, string] => [name[recase](), value]);

const size = mostly(fc.constantFrom(20, 0, 1, 3_000), fc.constant(150_000), 9);

const response = {
  headers: fc.subarray(RESPONSE_HEADERS, { maxLength: 4 }),
  reason: fc.constantFrom("Reason", "", "Two Words"),
  size,
  encoding: seldom("gzip", "br", "deflate", "unknown"),
  framing: fc.constantFrom("length", "chunked", "close"),
};

const redirect = fc.record({
  ...response,
  status: mostly(fc.constantFrom(302, 301, 303, 307, 308), fc.constantFrom(300, 305, 399), 9),
  locations: mostly(
    fc.constantFrom(...USUAL_LOCATIONS).map((location) => [location]),
    fc.constantFrom(...ODD_LOCATIONS),
  ),
});

const final = fc.record({
  ...response,
  status: mostly(
    fc.constant(200),
    fc.constantFrom(201, 204, 205, 206, 304, 400, 401, 403, 404, 408, 429, 500, 503, 999),
    1,
  ),
});

/** What a client's driver can vary. */
export interface Repertoire {
  bodies: string[];
  headerShapes: string[];
  /** Each is one of the client's settings, with the values to try. */
  settings: Record<string, unknown[]>;
}

export function cases({ bodies, headerShapes, settings }: Repertoire) {
  const chosen = Object.entries(settings).map(([name, values]) => [name, seldom(...values)]);
  return fc.record({
    method: mostly(
      fc.constantFrom("GET", "POST", "PUT"),
      fc.constantFrom("HEAD", "DELETE", "PATCH", "OPTIONS", "post", "PURGE"),
    ),
    path: fc.constantFrom(
      "/",
      "/a/b/c?x=1&x=2",
      "/é ü?q=é ü",
      "/p#fragment",
      "/a/../b//c?",
      "/%7e",
    ),
    headers: fc.uniqueArray(header, { maxLength: 4, selector: ([, value]) => value }),
    headerShape: fc.constantFrom(...headerShapes),
    body: fc.option(fc.record({ kind: fc.constantFrom(...bodies), size }), { nil: undefined }),
    settings: fc.record<Record<string, unknown>>(Object.fromEntries(chosen)),
    redirects: fc.array(redirect, { maxLength: 3 }),
    final,
    ending: mostly(
      fc.constant("whole"),
      fc.constantFrom(
        "abort before",
        "abort once sent",
        "abort at headers",
        "abort in body",
        "truncated",
        "corrupt",
        "hang up",
        "not HTTP",
        "loop",
      ),
      1,
    ),
    /** Options that bind nothing, but make yoink watch or copy the response. */
    watchers: fc.subarray(["maxConcurrency", "timeout", "classify", "cache"]),
  });
}

export type Case = ReturnType<typeof cases> extends fc.Arbitrary<infer Value> ? Value : never;

export const stalls = ({ ending }: Case) =>
  ending === "abort at headers" || ending === "abort in body";

/** JSON of about `size` bytes, with characters that a wrong decoding would break. */
export function textOf(size: number): string {
  return size < 10 ? "7".repeat(size) : JSON.stringify({ é: "€0123456".repeat(size / 10) });
}
