import { type Probe, withProbe, withProbes } from "../harness/probe.js";
import { type Check, type Findings, table } from "../harness/report.js";
import { figure, interleave, median, ratios, spread } from "../harness/rounds.js";
import type { api, ClientName, Layer } from "../probes/client.js";
import type { api as serverApi } from "../probes/server.js";

const TARGETS: Record<ClientName, number> = { axios: 0.9, got: 0.9, fetch: 0.9, undici: 0.85 };
const LAYERS: Layer[] = ["yoink", "floor", "p-throttle"];
const ENTRANTS: Layer[] = ["bare", ...LAYERS];
const ROUNDS = 21;
const ROUND_MS = 200;
const WARM_UP_MS = 7_000;

function race(client: ClientName, origin: string) {
  return withProbes("client", ENTRANTS, async (probes: Record<Layer, Probe<typeof api>>) => {
    await Promise.all(ENTRANTS.map((layer) => probes[layer].call("load", client, layer)));
    // In turn: side by side, none would get far enough for its code to be optimised.
    for (const layer of ENTRANTS) await probes[layer].call("run", origin, WARM_UP_MS);
    return interleave(ENTRANTS, ROUNDS, (layer) => probes[layer].call("run", origin, ROUND_MS));
  });
}

export function adapters(): Promise<Findings> {
  return withProbe("server", async (server: Probe<typeof serverApi>) => {
    const origin = await server.call("listen");
    const rows: string[][] = [];
    const checks: Check[] = [];
    for (const [client, least] of Object.entries(TARGETS) as [ClientName, number][]) {
      const samples = await race(client, origin);
      const rates = (layer: Layer) => samples[layer].map(({ perSecond }) => perSecond);
      const shares = (layer: Layer) => ratios(rates(layer), rates("bare"));
      const cpu = (layer: Layer) =>
        figure(median(samples[layer].map((run) => run.cpuMicroseconds)));
      rows.push([
        client,
        figure(median(rates("bare"))),
        ...LAYERS.map((layer) => spread(shares(layer))),
        `${cpu("bare")} → ${cpu("yoink")}`,
      ]);
      checks.push({
        measure: `Share of bare ${client}'s requests a second`,
        result: spread(shares("yoink")),
        target: `≥ ${least}`,
        passed: median(shares("yoink")) >= least,
      });
    }
    const head = ["Client", "Bare, a second", ...LAYERS, "CPU µs a request, bare → yoink"];
    const packages = ["axios", "got", "undici", "p-throttle"];
    return { tables: [table(head, rows)], checks, packages };
  });
}
