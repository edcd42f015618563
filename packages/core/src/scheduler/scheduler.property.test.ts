import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzSettings } from "../../../../test/support/fuzz.js";
import { createEngine } from "../create-engine.js";
import { MemoryBackend } from "../store/memory.js";
import { defineStore } from "../store/store.js";
import { VirtualClock } from "../testing.js";

const HOSTS = ["a.test", "b.test", "c.test"];
const SLACK_MS = 0.01;

const host = fc.constantFrom(...HOSTS);
const ms = fc.integer({ min: 1, max: 700 });
const arrive = fc.record({
  op: fc.constant("arrive"),
  host,
  count: fc.integer({ min: 1, max: 5 }),
  priority: fc.constantFrom(0, 0, 0, 1),
  busyMs: fc.constantFrom(0, 30, 400),
});
const step = fc.oneof(
  { weight: 4, arbitrary: arrive },
  { weight: 4, arbitrary: fc.record({ op: fc.constant("advance"), ms }) },
  fc.record({ op: fc.constant("abort"), pick: fc.nat() }),
  fc.record({ op: fc.constant("pause"), host, ms }),
  fc.record({ op: fc.constant("stall"), ms }),
);
const trace = fc.array(step, { minLength: 5, maxLength: 30 });
const settings = fc.record({
  requestsPerSecond: fc.constantFrom(1, 3, 10, 100, 500),
  burstSize: fc.constantFrom(1, 1, 2, 5),
  requestDelay: fc.constantFrom(0, 0, 150),
  maxConcurrency: fc.constantFrom(Infinity, Infinity, 1, 3),
  maxConcurrencyPerHost: fc.constantFrom(Infinity, Infinity, 1, 2),
  key: fc.constantFrom(undefined, undefined, "whole site"),
});

/** A store that decides at once and answers `delayMs` later, as one across a network does. */
function slowStore(delayMs) {
  return defineStore(({ clock }) => {
    const memory = new MemoryBackend(clock);
    const later = (value) =>
      new Promise((resolve) => clock.setTimer(() => resolve(value), delayMs));
    return {
      isShared: true,
      leaseMs: 5_000,
      take: (claims, peek) => later(memory.take(claims, peek)),
      apply: (effects) => later(memory.apply(effects)),
      flush: () => {},
    };
  });
}

/** Plays a trace, calling `atRest` whenever the engine has had its chance to release. */
async function play(options, steps, atRest = (_world) => {}) {
  const clock = new VirtualClock();
  const priority = ({ headers }) => Number(headers.get("priority"));
  const engine = createEngine({ ...options, clock, priority });
  const world = { clock, calls: [], releases: [], pauses: [] };

  function start({ host, priority, busyMs }) {
    const controller = new AbortController();
    const call = {
      host,
      priority,
      controller,
      id: world.calls.length,
      arrivedAt: clock.now(),
      endings: 0,
    };
    world.calls.push(call);
    const request = { url: `https://${host}/`, headers: { priority }, signal: controller.signal };
    const onPermit = (permit) => {
      Object.assign(call, { endings: call.endings + 1, releasedAt: clock.now(), isBusy: true });
      call.peers = world.calls.filter((other) => other.isBusy);
      call.overtaken = world.calls.filter((other) => other.endings === 0);
      world.releases.push(call);
      clock.setTimer(() => {
        call.isBusy = false;
        void permit.release({ status: 200 });
      }, busyMs);
    };
    engine
      .admit(request)
      .then(onPermit, (error) => Object.assign(call, { endings: call.endings + 1, error }));
  }

  for (const step of steps) {
    if (step.op === "arrive") for (let i = 0; i < step.count; i++) start(step);
    if (step.op === "abort") world.calls[step.pick % world.calls.length]?.controller.abort("gone");
    if (step.op === "stall") clock.stall(step.ms);
    if (step.op === "pause") {
      void engine.pause(step.host, step.ms);
      world.pauses.push({
        host: step.host,
        before: world.releases.length,
        until: clock.now() + step.ms,
      });
    }
    await clock.advance(step.op === "advance" ? step.ms : 0);
    atRest(world);
  }
  await clock.advance(600_000);
  return { ...world, stats: engine.stats() };
}

const sharingWith = (options, host) => (call) => options.key !== undefined || call.host === host;
const creditMs = ({ requestsPerSecond }) => (requestsPerSecond > 100 ? 2 : 0);

function expectEnvelope(options, releases, allowanceMs) {
  for (const host of HOSTS) {
    const times = releases.filter(sharingWith(options, host)).map((call) => call.releasedAt);
    const worst = times.flatMap((from, i) =>
      times
        .slice(i)
        .map((to, j) => j + 1 - (options.requestsPerSecond * (to - from + allowanceMs)) / 1_000),
    );
    expect(Math.max(0, ...worst)).toBeLessThanOrEqual(options.burstSize);
  }
}

function expectLimitsHeld(options, { releases, pauses }) {
  for (const [index, call] of releases.entries()) {
    expect(call.releasedAt).toBeGreaterThanOrEqual(call.arrivedAt + options.requestDelay);
    expect(call.peers.length).toBeLessThanOrEqual(options.maxConcurrency);
    const sameHost = call.peers.filter((peer) => peer.host === call.host);
    expect(sameHost.length).toBeLessThanOrEqual(options.maxConcurrencyPerHost);
    for (const { host, before, until } of pauses) {
      if (host === call.host && index >= before)
        expect(call.releasedAt).toBeGreaterThanOrEqual(until - SLACK_MS);
    }
  }
}

function expectAllSettledOnce({ calls, clock, stats }) {
  for (const call of calls) {
    expect(call.endings).toBe(1);
    if (call.releasedAt === undefined) expect(call.error).toBe("gone");
  }
  expect(stats).toMatchObject({ queued: 0, inFlight: 0 });
  expect(clock.pendingTimers).toBe(0);
}

function check(property) {
  return fc.assert(fc.asyncProperty(settings, trace, property), fuzzSettings(120));
}

test("the envelope, pauses, requestDelay and concurrency always hold", () =>
  check(async (options, steps) => {
    const world = await play(options, steps);
    expectEnvelope(options, world.releases, creditMs(options) + SLACK_MS);
    expectLimitsHeld(options, world);
  }));

test("every call settles exactly once, and leaves nothing behind", () =>
  check(async (options, steps) => expectAllSettledOnce(await play(options, steps))));

test("equals leave in order of arrival", () =>
  check(async (options, steps) => {
    for (const call of (await play(options, steps)).releases) {
      const earlierEquals = call.overtaken.filter(
        (other) =>
          other.host === call.host && other.priority === call.priority && other.id < call.id,
      );
      expect(earlierEquals).toEqual([]);
    }
  }));

test("no request waits when it could leave", () =>
  check(async (options, steps) => {
    const intervalMs = 1_000 / options.requestsPerSecond;
    await play(options, steps, ({ clock, calls, releases, pauses }) => {
      const now = clock.now();
      const busy = calls.filter((call) => call.isBusy);
      const couldLeave = ({ host, arrivedAt }) => {
        const fullAt = releases
          .filter(sharingWith(options, host))
          .reduce((at, call) => Math.max(at, call.releasedAt) + intervalMs, -Infinity);
        return (
          fullAt - (options.burstSize - 1) * intervalMs < now - SLACK_MS &&
          arrivedAt + options.requestDelay <= now &&
          pauses.every((pause) => pause.host !== host || pause.until <= now) &&
          busy.length < options.maxConcurrency &&
          busy.filter((call) => call.host === host).length < options.maxConcurrencyPerHost
        );
      };
      expect(calls.filter((call) => call.endings === 0 && couldLeave(call))).toEqual([]);
    });
  }));

test("with a store that answers later, limits still hold and every call settles once", () =>
  check(async (options, steps) => {
    const world = await play({ ...options, store: slowStore(3) }, steps);
    // A grant is used when its answer comes, which a stall too short to notice can put off.
    expectEnvelope(options, world.releases, creditMs(options) + 50);
    expectLimitsHeld(options, world);
    expectAllSettledOnce(world);
  }));
