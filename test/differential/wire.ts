import { createServer, type Socket } from "node:net";
import { brotliCompressSync, constants, deflateSync, gzipSync } from "node:zlib";
import { LOOPBACK, listen } from "../support/loopback.js";
import { type Case, stalls, textOf } from "./cases.js";

type Plan = Case["final"] & { locations?: string[] };

const ENCODERS = {
  gzip: gzipSync,
  deflate: deflateSync,
  br: (bytes: Buffer) =>
    brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }),
  unknown: (bytes: Buffer) => bytes,
};

/** The length of the first request in `text`, once all of it is there. */
function requestLength(text: string): number | undefined {
  const bodyAt = text.indexOf("\r\n\r\n") + 4;
  if (bodyAt < 4) return undefined;
  const head = text.slice(0, bodyAt);
  if (/^transfer-encoding: chunked/im.test(head)) {
    const lastChunkAt = text.indexOf("\r\n0\r\n\r\n", bodyAt - 2);
    return lastChunkAt < 0 ? undefined : lastChunkAt + 7;
  }
  const length = bodyAt + Number(/^content-length: (\d+)/im.exec(head)?.[1] ?? 0);
  return text.length < length ? undefined : length;
}

const chunk = (text: string) => (text ? `${text.length.toString(16)}\r\n${text}\r\n` : "");

/** A response as one character a byte, split in the middle of its body. */
function render(plan: Plan, isHead: boolean, isCorrupt: boolean): [string, string] {
  const { status, reason, size, encoding, framing, locations = [] } = plan;
  const plain = Buffer.from(textOf(size));
  const body = (encoding && !isCorrupt ? ENCODERS[encoding](plain) : plain).toString("latin1");
  const lines = [
    `HTTP/1.1 ${status} ${reason}`,
    ...plan.headers,
    ...locations.map((location) => `Location: ${location}`),
    status === 429 && "Retry-After: 0",
    encoding && `Content-Encoding: ${encoding}`,
    framing === "length" && `Content-Length: ${body.length}`,
    framing === "chunked" && "Transfer-Encoding: chunked",
    framing === "close" && "Connection: close",
  ];
  const head = `${lines.filter(Boolean).join("\r\n")}\r\n\r\n`;
  if (isHead || status === 204 || status === 304) return [head, ""];
  const [first, second] = [body.slice(0, body.length / 2), body.slice(body.length / 2)];
  if (framing !== "chunked") return [head + first, second];
  return [head + chunk(first), `${chunk(second)}0\r\n\r\n`];
}

/** What the servers saw and did during one call. */
export interface Take {
  /** Each request, byte for byte, after the name of the server that got it. */
  readonly received: string[];
  /** The last response has stopped in the middle of its body, and awaits an abort. */
  isStalled: boolean;
}

/** Two origins on bare sockets, which answer each request with the next response of a case. */
export async function startWire() {
  let onRequest: (name: string, request: string, socket: Socket) => void;

  const start = (name: string) =>
    listen(
      createServer({ noDelay: true }, (socket) => {
        let pending = "";
        socket.setEncoding("latin1").on("error", () => {});
        socket.on("data", (text) => {
          pending += text;
          const length = requestLength(pending);
          if (length === undefined) return;
          onRequest(name, pending.slice(0, length), socket);
          pending = pending.slice(length);
        });
      }),
    );
  const [a, b] = [await start("a"), await start("b")];
  const fill = (text: string) =>
    text.replaceAll("{a}", `${LOOPBACK}:${a.port}`).replaceAll("{b}", `${LOOPBACK}:${b.port}`);

  function play(testCase: Case, abort: () => void): Take {
    const { redirects, final, ending } = testCase;
    const isStalling = stalls(testCase);
    const take: Take = { received: [], isStalled: false };
    onRequest = (name, request, socket) => {
      const index = take.received.push(`${name}: ${request}`) - 1;
      const redirect = redirects[ending === "loop" ? index % redirects.length : index];
      const fate = redirect ? "whole" : ending;
      // Half of a compressed body may decode to nothing, and the caller would wait for ever.
      const plan: Plan =
        redirect ?? (isStalling ? { ...final, size: 20, encoding: undefined } : final);
      const [first, second] = render(
        { ...plan, locations: plan.locations?.map(fill) },
        request.startsWith("HEAD "),
        fate === "corrupt",
      );

      if (fate === "abort once sent") abort();
      else if (fate === "hang up") socket.end();
      else if (fate === "not HTTP") socket.end("nonsense\r\n\r\n");
      else if (fate === "truncated" && second) socket.end(first, "latin1");
      else if (isStalling && !redirect && second) {
        take.isStalled = true;
        socket.write(first, "latin1");
      } else if (first.includes("Connection: close")) socket.end(first + second, "latin1");
      else socket.write(first + second, "latin1");
    };
    return take;
  }

  return { fill, play, close: () => Promise.all([a.close(), b.close()]) };
}

export type Wire = Awaited<ReturnType<typeof startWire>>;
