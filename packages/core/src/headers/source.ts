/** Headers as a plain object. Inside yoink its names are always lower case. */
export type HeaderRecord = Record<string, string | number | string[] | undefined>;

export type HeaderSource = Headers | HeaderRecord;

// By shape, because every copy of undici brings its own Headers class.
export function isHeaders(source: HeaderSource): source is Headers {
  return typeof source.get === "function";
}

/** One header, repeated lines joined. `name` is lower case. */
export function readHeader(source: HeaderSource, name: string): string | undefined {
  const value = isHeaders(source) ? source.get(name) : source[name];
  if (value === undefined || value === null) return undefined;
  return Array.isArray(value) ? value.join(", ") : String(value);
}

/** Accepts a user's plain object, whose names may be in any case. */
export function withLowerCaseNames(source: HeaderSource): HeaderSource {
  if (isHeaders(source)) return source;
  const lowered: HeaderRecord = Object.create(null);
  for (const name of Object.keys(source)) lowered[name.toLowerCase()] = source[name];
  return lowered;
}

/** A standard `Headers` copy. Skips what it cannot hold, such as HTTP/2's `:status`. */
export function toHeaders(source: HeaderSource): Headers {
  const headers = new Headers();
  for (const [name, values] of isHeaders(source) ? source : Object.entries(source)) {
    for (const value of [values ?? []].flat()) {
      try {
        headers.append(name, String(value));
      } catch {
        // The client or the server already accepted this header; it is not ours to refuse.
      }
    }
  }
  return headers;
}
