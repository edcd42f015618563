import { isUtf8 } from "node:buffer";
import { parseUrl } from "@yoink/core/internal";
import { decodeBuffer } from "encoding-sniffer";
import { Parser } from "htmlparser2";
import { fetchable } from "../urls.js";

const MAX_TITLE_LENGTH = 1_000;
const LONGEST_CHARACTER_BYTES = 4;
/** The elements whose extent matters here. */
const TRACKED = new Set(["title", "svg", "math", "template", "script", "style"]);
/** Those among them whose titles and bases are not the page's own. */
const ASIDE = new Set(["svg", "math", "template"]);

export interface Page {
  readonly title: string | null;
  readonly links: readonly URL[];
  /** It has `<meta name="robots" content="nofollow">`. */
  readonly isNofollow: boolean;
}

/** A body of no stated type may well be a page. */
export function isHtml(contentType: string | null): boolean {
  return !contentType || /^\s*(text\/html|application\/xhtml\+xml)\s*([;,]|$)/i.test(contentType);
}

/** By its byte order mark, header or `<meta>`, in that order. With none, UTF-8 where that fits. */
export function decodePage(bytes: Buffer, contentType: string | null): string {
  // A page that was cut short may end inside a character.
  const fitsUtf8 = Array.from({ length: LONGEST_CHARACTER_BYTES }).some((_, cut) =>
    isUtf8(bytes.subarray(0, bytes.length - cut)),
  );
  return decodeBuffer(bytes, {
    transportLayerEncodingLabel: /;\s*charset\s*=\s*["']?([^"';,\s]+)/i.exec(
      contentType ?? "",
    )?.[1],
    defaultEncoding: fitsUtf8 ? "utf-8" : "windows-1252",
  });
}

/** The parser's time grows with the square of its stack, which unclosed tags would fill. */
class FlatParser extends Parser {
  protected override isVoidElement(name: string): boolean {
    return !TRACKED.has(name);
  }
}

export function parsePage(html: string, url: URL): Page {
  const hrefs = new Set<string>();
  let baseHref: string | undefined;
  let title: string | undefined;
  let isInTitle = false;
  let isNofollow = false;
  let asideDepth = 0;

  new FlatParser({
    onopentag(name, { href, name: metaName, content = "" }) {
      if (ASIDE.has(name)) asideDepth++;
      if ((name === "a" || name === "area") && href !== undefined) hrefs.add(href);
      if (asideDepth > 0) return;
      if (name === "base") baseHref ??= href;
      if (name === "meta" && metaName?.toLowerCase() === "robots") {
        isNofollow ||= /(^|[\s,])(nofollow|none)($|[\s,])/i.test(content);
      }
      if (name === "title" && title === undefined) [title, isInTitle] = ["", true];
    },
    ontext(text) {
      if (isInTitle) title += text;
    },
    onclosetag(name) {
      if (ASIDE.has(name)) asideDepth--;
      if (name === "title") isInTitle = false;
    },
  }).end(html);

  const base = (baseHref !== undefined && parseUrl(baseHref, url)) || url;
  const links = [...hrefs].flatMap((href) => fetchable(parseUrl(href, base)) ?? []);
  return { title: title === undefined ? null : tidy(title), links, isNofollow };
}

/** Without controls, which `jq -r` would hand to a terminal however the JSON escaped them. */
function tidy(title: string): string {
  const oneLine = title.replace(/\s+/g, " ").replace(/[\p{Cc}\p{Bidi_Control}]/gu, "");
  return [...oneLine.trim().slice(0, 2 * MAX_TITLE_LENGTH)].slice(0, MAX_TITLE_LENGTH).join("");
}
