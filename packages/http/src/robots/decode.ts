/** RFC 9309 asks crawlers to read at least 500 KiB. */
export const MAX_ROBOTS_BYTES = 512 * 1024;

const MAX_UTF8_BYTES_PER_UNIT = 3;

/**
 * The text of a robots.txt, up to the size limit. A body that reaches the limit loses its
 * unfinished last line, because `Allow: /public/a` cut to `Allow: /` is another rule.
 */
export function decodeRobots(bytes: Uint8Array): string {
  if (bytes.length === 0) return "";
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes.subarray(0, MAX_ROBOTS_BYTES));
  if (bytes.length < MAX_ROBOTS_BYTES) return text;
  return text.slice(0, Math.max(text.lastIndexOf("\n"), text.lastIndexOf("\r")) + 1);
}

/** Holds text to the limit that its UTF-8 bytes would have met. */
export function limitRobotsText(text: string): string {
  if (text.length * MAX_UTF8_BYTES_PER_UNIT < MAX_ROBOTS_BYTES) return text;
  const bytes = new TextEncoder().encode(text.slice(0, MAX_ROBOTS_BYTES));
  return bytes.length < MAX_ROBOTS_BYTES ? text : decodeRobots(bytes);
}

/** By byte order mark or, without one, by the zero half of the first two ASCII characters. */
function encodingOf([a, b, c, d]: Uint8Array): string {
  if ((a === 0xff && b === 0xfe) || (a && b === 0 && c && d === 0)) return "utf-16le";
  if ((a === 0xfe && b === 0xff) || (a === 0 && b && c === 0 && d)) return "utf-16be";
  return "utf-8";
}
