// Draws docs/arrivals.svg from two real runs against a rate-limited local site.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createYoink } from "@yoink/http";
import { bareFetch, politeFetch } from "../examples/demo/clients.js";
import { type Run, runJob } from "../examples/demo/job.js";
import { ROOT } from "../scripts/workspaces.mjs";

const PAGES = 40;
const SITE = { limit: 10, windowMs: 1_000, crawlDelaySeconds: 0.125 };
const REQUESTS_PER_SECOND = 20;

const WIDTH = 760;
const MARGIN = 24;
/** Arrivals this close to the first of a pile join it, as their marks would overlap. */
const PILE_MS = 80;
const DOTS_ACROSS = 4;
const DOT_PITCH = 9;
// Mid-tones on a clear background, as a README may be shown on white or on black.
const COLOUR = { text: "#768390", accepted: "#2f81f7", refused: "#e5534b" };

interface Arrival {
  ms: number;
  isRefused: boolean;
}

const text = (x: number, y: number, words: string, attributes = ""): string =>
  `<text x="${x}" y="${y}"${attributes}>${words}</text>`;

/** Shapes differ as well as colours. */
function mark(x: number, y: number, isRefused: boolean): string {
  return isRefused
    ? `<path d="M${x - 3} ${y - 3}l6 6m0-6l-6 6" stroke="${COLOUR.refused}" stroke-width="1.8"/>`
    : `<circle cx="${x}" cy="${y}" r="3.5" fill="${COLOUR.accepted}"/>`;
}

function pilesOf({ acceptedMs, refusedMs }: Run): Arrival[][] {
  const arrivals = [
    ...acceptedMs.map((ms) => ({ ms, isRefused: false })),
    ...refusedMs.map((ms) => ({ ms, isRefused: true })),
  ].sort((a, b) => a.ms - b.ms);
  const piles: Arrival[][] = [];
  for (const arrival of arrivals) {
    const pile = piles.at(-1);
    if (pile && arrival.ms - pile[0].ms < PILE_MS) pile.push(arrival);
    else piles.push([arrival]);
  }
  return piles;
}

function summaryOf({ delivered, pages, refusedMs }: Run): string {
  return `${delivered} of ${pages} pages delivered, ${refusedMs.length || "none"} refused`;
}

function draw(runs: [title: string, run: Run][]): string {
  const seconds = Math.ceil(Math.max(...runs.map(([, run]) => run.elapsedMs)) / 1_000);
  const xOf = (ms: number) => Math.round(MARGIN + ((WIDTH - 2 * MARGIN) * ms) / (1_000 * seconds));
  const caption = `${PAGES} pages asked for at once, of a site that allows ${SITE.limit} requests a second`;
  const parts = [
    text(MARGIN, 22, caption),
    ...[mark(WIDTH - 124, 17, false), text(WIDTH - 114, 22, "200")],
    ...[mark(WIDTH - 60, 17, true), text(WIDTH - 50, 22, "429")],
  ];
  let y = 22;
  for (const [title, run] of runs) {
    const piles = pilesOf(run);
    const tallest = Math.max(...piles.map(({ length }) => length));
    y += 36;
    parts.push(text(MARGIN, y, `<tspan font-weight="700">${title}:</tspan> ${summaryOf(run)}`));
    y += 16 + DOT_PITCH * Math.ceil(tallest / DOTS_ACROSS);
    for (const pile of piles) {
      for (const [index, { isRefused }] of pile.entries()) {
        const x = xOf(pile[0].ms - piles[0][0].ms) + DOT_PITCH * (index % DOTS_ACROSS);
        parts.push(mark(x, y - 7 - DOT_PITCH * Math.floor(index / DOTS_ACROSS), isRefused));
      }
    }
    parts.push(`<path d="M${MARGIN} ${y + 0.5}H${WIDTH - MARGIN}" stroke="${COLOUR.text}"/>`);
    y += 18;
    for (let second = 0; second <= seconds; second++) {
      const attributes = ' text-anchor="middle" font-size="12"';
      parts.push(text(xOf(1_000 * second), y, `${second} s`, attributes));
    }
  }
  const size = `viewBox="0 0 ${WIDTH} ${y + 12}" width="${WIDTH}" height="${y + 12}"`;
  const style = `font-family="system-ui, sans-serif" font-size="14" fill="${COLOUR.text}"`;
  const summaries = runs.map(([title, run]) => `${title}: ${summaryOf(run)}.`).join(" ");
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${style} role="img">`,
    `<title>Arrivals at the server. ${summaries}</title>`,
    ...parts,
    "</svg>\n",
  ].join("\n");
}

const yoink = createYoink({ requestsPerSecond: REQUESTS_PER_SECOND });
const svg = draw([
  ["Bare fetch", await runJob(bareFetch, PAGES, SITE)],
  ["With yoink", await runJob(politeFetch.plug(yoink), PAGES, SITE)],
]);
writeFileSync(join(ROOT, "docs/arrivals.svg"), svg);
