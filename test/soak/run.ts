// npm run soak -- [--requests 200000] [--hosts 200] [--seed 1] [--minutes 30]
import { fork } from "node:child_process";
import { once } from "node:events";
import { parseArgs } from "node:util";
import { createYoink } from "@yoink/http";
import { LOOPBACK } from "../support/loopback.js";
import { createCallers } from "./callers.js";
import type { HostsReport } from "./hosts-main.js";
import { judge, Ledger } from "./ledger.js";
import {
  active,
  CountingClock,
  expectNone,
  listenersOn,
  liveHeap,
  watchSockets,
} from "./leftovers.js";
import { Faults, kindOf, MAX_CONCURRENCY, now } from "./plan.js";

/** The heap is measured after each. The first two fill the caches and warm the compiler. */
const ROUNDS = 5;
const MAX_GROWTH_MIB = 3;
/** A shorter run ends while the compiler is still warming up, so its heap is not judged. */
const MIN_REQUESTS_FOR_HEAP = 20_000;
const CALLERS = 250;

function readFlags() {
  const defaults = { requests: 200_000, hosts: 200, seed: 1, minutes: 30 };
  const options = Object.fromEntries(
    Object.keys(defaults).map((name) => [name, { type: "string" as const }]),
  );
  for (const [name, text] of Object.entries(parseArgs({ options }).values)) {
    if (!/^[1-9]\d*$/.test(String(text))) throw new Error(`--${name} takes a positive integer.`);
    defaults[name] = Number(text);
  }
  return defaults;
}

const { requests, hosts, seed, minutes } = readFlags();
const faults = new Faults();
for (const event of ["unhandledRejection", "uncaughtException", "warning"]) {
  process.on(event, (error) => faults.add(`no ${event}`, error?.stack ?? error));
}
// Until the report is out, any way of ending is a failure.
process.exitCode = 1;
setTimeout(() => {
  console.error(`Not finished after ${minutes} minutes.`, faults.found);
  process.exit();
}, minutes * 60_000).unref();

const child = fork(new URL("hosts-main.ts", import.meta.url), [String(seed), String(hosts)]);
const [ports] = (await once(child, "message")) as [number[]];
async function ask<Answer = number>(question: string): Promise<Answer> {
  child.send(question);
  return (await once(child, "message"))[0];
}

const openSockets = watchSockets();
const clock = new CountingClock();
const ledger = new Ledger(ports, requests * 4 + 1_000);
const yoink = createYoink({
  clock,
  maxConcurrency: MAX_CONCURRENCY,
  adaptive: false,
  retry: { baseDelay: 20, maxDelay: 200, jitter: 10 },
  policies: [ledger.policy],
  hosts: Object.fromEntries(ports.map((port, host) => [`${LOOPBACK}:${port}`, kindOf(host).rule])),
});
yoink.on("warning", ({ message }) => {
  if (!message.includes("robots.txt")) faults.add("no warning from yoink", message);
});
const { settle, outcomes, clients } = await createCallers(yoink, ports, seed, faults);

async function expectNothingLeft(): Promise<void> {
  const listeners = clients.map(({ name, lasting }) => [
    `abort listener of ${name}`,
    () => listenersOn(lasting),
  ]);
  const counts = {
    waiter: () => yoink.stats().queued,
    slot: () => yoink.stats().inFlight,
    "open response": () => ask("open"),
    "busy socket": () => active("TCPSocketWrap"),
    "live timer": () => active("Timeout"),
    // One unreferenced timer stays, to sweep the store's expired records.
    "timer of yoink's": () => Math.max(0, clock.pending.size - 1),
    ...Object.fromEntries(listeners),
  };
  await expectNone(counts, faults);
  // Pooled sockets close when the hosts hang up. One that is stuck on an unread body does not.
  await ask("hangUp");
  await expectNone({ socket: openSockets }, faults);
}

const startedAt = now();
const heapMiB: number[] = [];
let next = 0;
for (let round = 1; round <= ROUNDS; round++) {
  const caller = async () => {
    while (next < (requests * round) / ROUNDS) await settle(next++);
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
  await expectNothingLeft();
  heapMiB.push(Number((await liveHeap()).toFixed(1)));
  console.error(`${next} calls settled, heap ${heapMiB.at(-1)} MiB`, ...Object.keys(faults.found));
}
const seconds = Math.round((now() - startedAt) / 1_000);
const growthMiB = heapMiB[ROUNDS - 1] - heapMiB[1];
if (requests >= MIN_REQUESTS_FOR_HEAP && growthMiB > MAX_GROWTH_MIB)
  faults.add("flat heap", `it grew by ${growthMiB.toFixed(1)} MiB`);

const report = await ask<HostsReport>("report");
child.disconnect();
Object.assign(faults.found, report.faults);
const releases = ledger.releases();
const { total: attempts, retried } = yoink.stats();
if (releases.length !== attempts) faults.add("every attempt ends once", releases.length - attempts);
const peakConcurrency = judge(releases, report.arrivals, faults);

const arrivals = report.arrivals.flat().length;
const figures = { requests, hosts, seed, seconds, attempts, retried, arrivals, peakConcurrency };
const summary = { ...figures, heapMiB, acts: report.acts, outcomes, faults: faults.found };
console.log(JSON.stringify(summary, null, 2));
if (Object.keys(faults.found).length === 0) process.exitCode = 0;
