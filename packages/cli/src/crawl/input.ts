import { open } from "node:fs/promises";
import type { Readable } from "node:stream";
import { type Io, UsageError } from "../io.js";

/** Far above any URL. It keeps a file with no line ends from filling memory. */
const MAX_LINE_LENGTH = 65_536;

export interface Item {
  readonly text: string;
  readonly lineNumber: number;
  /** It was too long, or in a legacy character set, so `text` is not what its author wrote. */
  readonly isDamaged: boolean;
}

export async function openInput(path: string, io: Io): Promise<Readable> {
  if (path === "-") return io.stdin();
  const file = await open(path).catch(({ code }) => {
    throw new UsageError(`--input ${path} cannot be read (${code}). Check the path.`);
  });
  if (!(await file.stat()).isDirectory()) return file.createReadStream();
  await file.close();
  throw new UsageError(`--input ${path} is a folder. Name a file with one URL a line.`);
}

/** A list's entries, a chunk's worth at a time. It reads only when asked for more. */
export async function* readList(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Item[]> {
  let lineNumber = 0;
  let rest = "";
  let endedInCr = false;
  const itemsOf = (lines: string[]): Item[] =>
    lines.flatMap((line) => {
      lineNumber++;
      const text = entryIn(line);
      const isDamaged = line.length > MAX_LINE_LENGTH || text.includes("\uFFFD");
      return text === "" ? [] : [{ text, lineNumber, isDamaged }];
    });

  for await (const piece of decode(chunks)) {
    if (piece === "") continue;
    const text: string = endedInCr && piece.startsWith("\n") ? piece.slice(1) : piece;
    endedInCr = text.endsWith("\r");
    const lines = (rest + text).split(/\r\n|\r|\n/);
    rest = (lines.pop() as string).slice(0, MAX_LINE_LENGTH + 1);
    yield itemsOf(lines);
  }
  yield itemsOf([rest]);
}

/** Without a comment, and the quotes that a spreadsheet puts round a cell. */
function entryIn(line: string): string {
  const commentAt = line.search(/(^|\s)#/);
  // `trim` also takes the byte order marks of files that were joined together.
  const text = (commentAt === -1 ? line : line.slice(0, commentAt)).trim();
  return /^".*"$/.test(text) ? text.slice(1, -1).trim() : text;
}

async function* decode(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let head: Uint8Array = new Uint8Array();
  for await (const chunk of chunks) {
    if (decoder) {
      yield decoder.decode(chunk, { stream: true });
      continue;
    }
    head = Buffer.concat([head, chunk]);
    if (head.length < 2) continue;
    decoder = new TextDecoder(encodingOf(head));
    yield decoder.decode(head, { stream: true });
  }
  yield decoder ? decoder.decode() : new TextDecoder().decode(head);
}

/** Windows saves "Unicode" text, and PowerShell redirects it, as UTF-16. */
function encodingOf([first, second]: Uint8Array): string {
  if (first === 0xff || second === 0) return "utf-16le";
  return first === 0xfe || first === 0 ? "utf-16be" : "utf-8";
}
