// A long run of every *.fuzz.test.ts file. FUZZ_RUNS and FUZZ_SEED override its length and seed.
import { startVitest } from "vitest/node";

process.env.FUZZ_RUNS ||= "10000";
process.env.FUZZ_SEED ||= String(Date.now() % 2 ** 31);
console.log(`FUZZ_RUNS=${process.env.FUZZ_RUNS} FUZZ_SEED=${process.env.FUZZ_SEED}`);

const filters = process.argv.slice(2);
await startVitest("test", filters.length > 0 ? filters : [".fuzz.test.ts"], { run: true });
