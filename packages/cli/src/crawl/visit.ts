import { STATUS_CODES } from "node:http";
import { classifyError } from "@yoink/core";
import { fetchable } from "../urls.js";
import { type Client, Trace } from "./client.js";
import { describeFailure, outcomeOfError } from "./failure.js";
import type { Result } from "./line.js";
import { decodePage, isHtml, type Page, parsePage } from "./page.js";

export const MAX_PAGE_BYTES = 10 * 2 ** 20;

export interface Findings {
  readonly result: Result;
  /** Only of a page that was answered with a 2xx. */
  readonly page?: Page | undefined;
  readonly redirect?: URL | undefined;
}

/** One URL, from its place in yoink's queue to the end of its body. */
export class Visit {
  readonly url: URL;
  /** Set when it was taken out of the queue, to be tried again then. */
  deferredUntil: Date | undefined = undefined;
  readonly #trace: Trace;
  readonly #controller = new AbortController();

  constructor(url: URL, onFirstSend: () => void) {
    this.url = url;
    this.#trace = new Trace(onFirstSend);
  }

  get isSent(): boolean {
    return this.#trace.attempts > 0;
  }

  /** Ends it with this as its error. */
  cancel(reason: string): void {
    this.#controller.abort(new Error(reason));
  }

  defer(until: Date): void {
    this.deferredUntil = until;
    this.cancel("deferred");
  }

  /** Never rejects: a failure is a result. */
  async run(client: Client, headers: Record<string, string>): Promise<Findings> {
    const trace = this.#trace;
    const effort = () => ({ waitedMs: Math.round(trace.waitedMs), attempts: trace.attempts });
    try {
      const response = await client(this.url, { headers, trace, signal: this.#controller.signal });
      return await this.#read(response, { status: response.status, title: null, ...effort() });
    } catch (error) {
      return { result: { ...effort(), ...outcomeOfError(error) } };
    }
  }

  async #read(response: Response, result: Result): Promise<Findings> {
    if (this.#trace.redirect) {
      const redirect = fetchable(this.#trace.redirect.target);
      const where = redirect
        ? { redirect: redirect.href }
        : { error: "redirect to no http(s) URL" };
      return { result: { ...result, ...where }, redirect };
    }
    Object.assign(result, failureOf(response));
    const contentType = response.headers.get("content-type");
    if (!isHtml(contentType)) {
      response.body?.cancel().catch(() => {});
      return { result };
    }
    const { bytes, ...ending } = await readBody(response);
    const page = parsePage(decodePage(bytes, contentType), this.url);
    return {
      result: { ...result, title: page.title, ...ending },
      page: response.ok ? page : undefined,
    };
  }
}

/** A 404 is the server's answer about a URL. A throttle or a server error is no answer. */
function failureOf(response: Response): Pick<Result, "error" | "retryAt"> {
  if (response.status < 400) return {};
  const { type, retryable, retryAfter } = classifyError(response);
  if (!retryable && type !== "rate_limit" && type !== "server") return {};
  return {
    error: `HTTP ${response.status} ${STATUS_CODES[response.status] ?? ""}`.trim(),
    retryAt: retryAfter === undefined ? undefined : new Date(Date.now() + retryAfter),
  };
}

/** What arrived before a failure is kept, for its links. */
async function readBody({
  body,
}: Response): Promise<{ bytes: Buffer } & Pick<Result, "truncated" | "error">> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  try {
    for await (const chunk of body ?? []) {
      chunks.push(chunk);
      length += chunk.length;
      if (length > MAX_PAGE_BYTES) {
        return { bytes: Buffer.concat(chunks, MAX_PAGE_BYTES), truncated: true };
      }
    }
    return { bytes: Buffer.concat(chunks) };
  } catch (error) {
    return { bytes: Buffer.concat(chunks), error: `incomplete body: ${describeFailure(error)}` };
  }
}
