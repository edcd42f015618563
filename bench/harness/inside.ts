// What a probe uses, inside its own process.

/** Answers the runner's calls, and exits when the runner lets go. */
export function serve<Api extends object>(api: Api): Api {
  process.on("message", async ({ method, args }) => {
    process.send?.({ result: await api[method](...args) });
  });
  process.on("disconnect", () => process.exit());
  process.send?.("loaded");
  return api;
}

/** Bytes in use after a full collection, array buffers included. */
export function liveBytes(): number {
  gc();
  gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1_000;
}

/** Flat and hashed already, so that neither is charged to a limiter. */
export function hostNames(count: number): string[] {
  const names = Array.from({ length: count }, (_, index) => `host-${index}.test`);
  return [...new Set<string>(JSON.parse(JSON.stringify(names)))];
}

/** Runs `callers` loops of `work` for as long as `goesOn` holds. */
export async function inLoops(
  callers: number,
  goesOn: () => boolean,
  work: () => Promise<unknown>,
): Promise<void> {
  const loop = async () => {
    while (goesOn()) await work();
  };
  await Promise.all(Array.from({ length: callers }, loop));
}

/** A limit that never binds. */
export const NO_LIMIT = { requestsPerSecond: 1e9, burstSize: 1e9 };
