#!/usr/bin/env node
import { constants } from "node:os";
import { main } from "./main.js";

const interruption = new AbortController();
let signalCode: number | undefined;

for (const name of ["SIGINT", "SIGTERM"] as const) {
  process.on(name, () => {
    // A second one does not wait for a reader of stdout that may never read.
    if (signalCode !== undefined) process.exit(signalCode);
    signalCode = 128 + constants.signals[name];
    interruption.abort();
  });
}

const { stdout, stderr, env } = process;
const io = { stdin: () => process.stdin, stdout, stderr, env, signal: interruption.signal };

// All is written and stored by then. A robots.txt still on its way is no reason to stay.
void main(process.argv.slice(2), io).then((code) => process.exit(signalCode ?? code));
