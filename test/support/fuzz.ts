/** fast-check settings: quick and repeatable, unless FUZZ_RUNS or FUZZ_SEED asks for more. */
export function fuzzSettings(defaultRuns: number): { numRuns: number; seed: number } {
  return {
    numRuns: Number(process.env.FUZZ_RUNS || defaultRuns),
    seed: Number(process.env.FUZZ_SEED || 1),
  };
}

/** Test options that let a long run outlast the usual timeout. */
export const fuzzTimeout = process.env.FUZZ_RUNS ? { timeout: 0 } : {};
