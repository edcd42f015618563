// yoink's events and stats as OpenTelemetry metrics, printed here where you would export them.
import type { Meter } from "@opentelemetry/api";
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from "@opentelemetry/sdk-metrics";
import { createFetch, type Yoink } from "@yoink/fetch";
import { startSite } from "./support/site.js";

// A crawl of many hosts should leave the `host` attribute out: each value is a series of its own.
function instrument(yoink: Yoink, meter: Meter): void {
  const waits = meter.createHistogram("yoink.wait", { unit: "ms" });
  const throttles = meter.createCounter("yoink.throttles");
  const retries = meter.createCounter("yoink.retries");
  yoink.on("wait", ({ host, reason, ms }) => waits.record(ms, { host, reason }));
  yoink.on("throttle", ({ host, status }) => throttles.add(1, { host, status }));
  yoink.on("retry", ({ host }) => retries.add(1, { host }));

  for (const name of ["queued", "inFlight", "rate"] as const) {
    meter.createObservableGauge(`yoink.${name}`).addCallback((gauge) => {
      for (const [host, stats] of Object.entries(yoink.stats().hosts))
        gauge.observe(stats[name], { host });
    });
  }
}

const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
const provider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
const site = await startSite({ crawlDelaySeconds: false });
const politeFetch = createFetch({ requestsPerSecond: 50, quota: false });
instrument(politeFetch.yoink, provider.getMeter("yoink"));

await Promise.all(
  Array.from({ length: 15 }, async (_, page) => (await politeFetch(`${site.url}/${page}`)).text()),
);

await provider.forceFlush();
for (const { descriptor, dataPoints } of exporter.getMetrics().at(-1)?.scopeMetrics[0]?.metrics ??
  []) {
  for (const { attributes, value } of dataPoints) {
    const shown =
      typeof value === "number" ? value : `${value.count} times, ${Math.round(value.sum ?? 0)} ms`;
    console.log(descriptor.name, JSON.stringify(attributes), shown);
  }
}
await provider.shutdown();
await site.close();
