/** Longer than any real delay, yet `new Date(now + ms)` is still a valid date. */
const LONGEST_MS = 1e15;
const MAX_SHOWN_CHARS = 40;

const DELAY = /^\+?(\d+(?:[.,]\d*)?|[.,]\d+) ?(?:(ms)|(m|mins?|minutes?)|s|secs?|seconds?)?;?$/i;

/** Seconds unless it has a unit, with a point or a comma: `10`, `10s`, `1,5`, `500ms`. */
export function parseCrawlDelayMs(value: string): number | undefined {
  const [, amount, milliseconds, minutes] = DELAY.exec(value) ?? [];
  if (amount === undefined) return undefined;
  const unitMs = milliseconds ? 1 : minutes ? 60_000 : 1000;
  return Math.min(Math.round(Number(amount.replace(",", ".")) * unitMs), LONGEST_MS);
}

/** The value is the server's text, so only printable ASCII reaches the terminal. */
export function badDelayWarning(value: string): string {
  const shown = value.slice(0, MAX_SHOWN_CHARS).replace(/[^ -~]/g, "?");
  const cut = value.length > MAX_SHOWN_CHARS ? "..." : "";
  return `Crawl-delay "${shown}${cut}" is not a number of seconds, so it is ignored.`;
}
