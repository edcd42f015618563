import { EventEmitter, once } from "node:events";
import http, {
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK, listen } from "./loopback.js";
import { certificates } from "./tls.js";

export interface Arrival {
  /** `performance.now()` when its headers arrived. */
  at: number;
  /** `performance.now()` just before the answer was written. */
  answeredAt?: number;
  method: string;
  /** With its query. */
  path: string;
  httpVersion: string;
  /** The sender's port, which tells connections apart. */
  remotePort: number | undefined;
  headers: IncomingHttpHeaders;
  rawHeaders: string[];
  body: Buffer;
}

/** A status, a whole response, or a function that writes the response itself. */
export type Answer =
  | number
  | {
      status?: number;
      headers?: http.OutgoingHttpHeaders;
      /** Default: the request's path. */
      body?: string | Uint8Array;
      delayMs?: number;
    }
  | { write(response: ServerResponse): void };

/** One answer for all, a list whose last entry repeats, or a function of each arrival. */
export type Script =
  Answer | Answer[] | ((arrival: Arrival, index: number) => Answer | Promise<Answer>);

export interface ServerOptions {
  /** Default 200. */
  answer?: Script;
  /** The text of robots.txt, or a script for it. Default 404. */
  robots?: string | Script;
  /** "http2" is over TLS and also accepts HTTP/1.1. Clients must trust `certificates().ca`. */
  protocol?: "http" | "https" | "http2";
  port?: number;
}

export interface RecordingServer {
  /** The origin, with no trailing slash. */
  url: string;
  /** Hostname and port. */
  host: string;
  port: number;
  /** In order of arrival, robots.txt aside. */
  requests: Arrival[];
  robotsRequests: Arrival[];
  readonly paths: string[];
  /** The most requests that were ever unanswered or mid-body at once, robots.txt aside. */
  readonly peakConcurrency: number;
  /** Resolves once `count` requests have arrived. */
  received(count: number): Promise<void>;
  close(): Promise<void>;
}

/** Cuts the connection without answering. */
export const RESET: Answer = { write: (response) => response.socket?.destroy() };

/** Never answers. */
export const SILENCE: Answer = { write() {} };

/** Starts a server on loopback that records what it receives and answers from a script. */
export async function startServer(options: ServerOptions = {}): Promise<RecordingServer> {
  const { answer = 200, robots = 404, protocol = "http" } = options;
  const robotsScript =
    typeof robots === "string"
      ? { headers: { "content-type": "text/plain" }, body: robots }
      : robots;
  const requests: Arrival[] = [];
  const robotsRequests: Arrival[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  const open = new Set<ServerResponse>();
  let peakConcurrency = 0;

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "", url: path = "", httpVersion, headers, rawHeaders } = request;
    const { remotePort } = request.socket;
    const head = { method, path, httpVersion, remotePort, headers, rawHeaders };
    const arrival: Arrival = { at: performance.now(), ...head, body: EMPTY };
    const isRobots = path.split("?")[0] === "/robots.txt";
    const index = (isRobots ? robotsRequests : requests).push(arrival) - 1;
    if (!isRobots) {
      peakConcurrency = Math.max(peakConcurrency, open.add(response).size);
      response.on("finish", () => open.delete(response)).on("close", () => open.delete(response));
    }
    arrival.body = await buffer(request).catch(() => EMPTY);
    arrivals.emit("arrival");
    await respond(await pick(isRobots ? robotsScript : answer, arrival, index), arrival, response);
  }

  const { port, close } = await listen(createServer(protocol).on("request", handle), options.port);
  const host = `${LOOPBACK}:${port}`;
  return {
    url: `${protocol === "http" ? "http" : "https"}://${host}`,
    host,
    port,
    requests,
    robotsRequests,
    get paths() {
      return requests.map(({ path }) => path);
    },
    get peakConcurrency() {
      return peakConcurrency;
    },
    async received(count) {
      while (requests.length < count) await once(arrivals, "arrival");
    },
    close,
  };
}

const EMPTY = Buffer.alloc(0);

function createServer(protocol: ServerOptions["protocol"]): http.Server {
  // An idle connection that the server closes can race with the client's next request.
  const keepAliveTimeout = 120_000;
  if (protocol === "http") return http.createServer({ keepAliveTimeout });
  const { key, cert } = certificates();
  if (protocol === "https") return https.createServer({ key, cert, keepAliveTimeout });
  // Its compatibility API has all that `handle` uses.
  return http2.createSecureServer({ key, cert, allowHTTP1: true }) as unknown as http.Server;
}

function pick(script: Script, arrival: Arrival, index: number): Answer | Promise<Answer> {
  if (typeof script === "function") return script(arrival, index);
  return Array.isArray(script) ? (script[Math.min(index, script.length - 1)] ?? 200) : script;
}

async function respond(answer: Answer, arrival: Arrival, response: ServerResponse): Promise<void> {
  const plan = typeof answer === "number" ? { status: answer } : answer;
  if ("delayMs" in plan) await sleep(plan.delayMs);
  arrival.answeredAt = performance.now();
  if ("write" in plan) return plan.write(response);
  response.statusCode = plan.status ?? 200;
  for (const [name, value] of Object.entries(plan.headers ?? {})) {
    if (value !== undefined) response.setHeader(name, value);
  }
  response.end(plan.body ?? arrival.path);
}
