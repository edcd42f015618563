// The hostile hosts, in a process of their own. They judge what no delay in between can blur.
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK, listen } from "../support/loopback.js";
import { bodyFor, dice, Faults, KINDS, kindOf, now } from "./plan.js";

export interface HostsReport {
  /** For each host, when its requests arrived, robots.txt aside. */
  arrivals: number[][];
  acts: Record<string, number>;
  faults: Faults["found"];
}

/** The chance of each; the rest are plain 200s. */
const ACTS = {
  reset: 0.02,
  "reset in body": 0.02,
  stall: 0.01,
  "stall in body": 0.01,
  drip: 0.04,
  throttle: 0.03,
  "server error": 0.03,
  redirect: 0.05,
};
const LOOP_CHANCE = 0.004;

const [seed, hostCount] = process.argv.slice(2).map(Number);
const faults = new Faults();
const acts: HostsReport["acts"] = {};
const calls = new Map<string, { arrivals: number; notBefore: number; isCarriedOut: boolean }>();
const sockets = new Set<Socket>();

function pickAct(roll: number): string {
  let sum = 0;
  for (const [act, chance] of Object.entries(ACTS)) {
    sum += chance;
    if (roll < sum) return act;
  }
  return "answer";
}

async function startHost(index: number) {
  const { rule, crawlDelayMs, isNeverAborted } = kindOf(index);
  const arrivals: number[] = [];
  const open = new Set<ServerResponse>();

  function serveRobots(response: ServerResponse): void {
    const roll = crawlDelayMs ? 1 : dice(seed, "robots", index)();
    if (roll < 0.1) response.destroy();
    else if (roll < 0.5) response.writeHead(roll < 0.2 ? 500 : 404).end();
    else response.end(`User-agent: *\nCrawl-delay: ${(crawlDelayMs ?? 0) / 1_000}`);
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const arrivedAt = now();
    arrivals.push(arrivedAt);
    open.add(response.on("close", () => open.delete(response)));
    if (isNeverAborted && open.size > (rule.maxConcurrencyPerHost as number))
      faults.add("concurrency at the server", `host ${index} has ${open.size} open`);

    const id = request.headers["x-call"] as string;
    const key = Number(request.url?.split("/")[1]);
    const call = calls.get(id) ?? { arrivals: 0, notBefore: 0, isCarriedOut: false };
    calls.set(id, call);
    if (arrivedAt < call.notBefore) faults.add("Retry-After at the server", `call ${id}`);
    const upload = await text(request).catch(() => undefined);
    if (upload === undefined) return;

    const roll = dice(seed, id, call.arrivals++);
    const act = dice(seed, "loop", id)() < LOOP_CHANCE ? "loop" : pickAct(roll());
    acts[act] = (acts[act] ?? 0) + 1;
    if (request.method === "POST") {
      if (upload !== bodyFor(key)) faults.add("request body intact", `call ${id}`);
      if (call.isCarriedOut) faults.add("a POST is carried out once", `call ${id}`);
      call.isCarriedOut = !["throttle", "redirect", "loop"].includes(act);
    }

    const body = bodyFor(key);
    // Counted as closed before the caller can know, so that its next request never overlaps.
    const last = () => (open.delete(response) ? response : undefined);
    if (act === "throttle") {
      const waitMs = roll() < 0.05 ? 1_000 : 40;
      const named = waitMs < 1_000 ? { "retry-after-ms": waitMs } : { "retry-after": 1 };
      const isNamed = roll() < 0.7;
      // A caller that has timed out never reads this answer.
      if (isNamed && !rule.timeout) call.notBefore = now() + waitMs;
      last()?.writeHead(isNamed && roll() < 0.3 ? 503 : 429, isNamed ? named : {});
      if (response.statusCode === 503 && request.method === "POST") call.isCarriedOut = true;
      response.end("slow down");
    } else if (act === "redirect" || act === "loop") {
      const sibling = hosts[index + KINDS.length] ?? hosts[index % KINDS.length];
      const location = `http://${LOOPBACK}:${sibling.port}/${key}/${id}`;
      last()
        ?.writeHead(roll() < 0.5 ? 302 : 307, { location })
        .end();
    } else if (act === "server error") {
      last()?.writeHead(500).end(body);
    } else {
      const parts = act === "drip" ? 4 : act.endsWith("in body") ? 1 : 0;
      for (let part = 0; part < parts; part++) {
        response.write(body[part]);
        await sleep(roll() * 60);
      }
      // Only a timeout ends a stall for good.
      if (act.startsWith("stall")) await (rule.timeout ? new Promise(() => {}) : sleep(250));
      if (act.startsWith("reset")) last()?.socket?.resetAndDestroy();
      else last()?.end(body.slice(parts));
    }
  }

  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) =>
    request.url === "/robots.txt" ? serveRobots(response) : serve(request, response),
  );
  server.on("connection", (socket) =>
    sockets.add(socket.on("close", () => sockets.delete(socket))),
  );
  return { ...(await listen(server)), arrivals, open };
}

const hosts = await Promise.all(Array.from({ length: hostCount }, (_, index) => startHost(index)));

const QUESTIONS = {
  open: () => hosts.reduce((sum, { open }) => sum + open.size, 0),
  hangUp() {
    for (const socket of sockets) socket.end();
    return sockets.size;
  },
  report: (): HostsReport => ({
    arrivals: hosts.map(({ arrivals }) => arrivals),
    acts,
    faults: faults.found,
  }),
};

process.on("message", (question: string) => process.send?.(QUESTIONS[question]()));
process.on("disconnect", () => process.exit());
process.send?.(hosts.map(({ port }) => port));
