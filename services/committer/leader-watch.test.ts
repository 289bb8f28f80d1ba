import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { createState } from "../core/model/state.js";
import { systemClock } from "../lifecycle/clock.js";
import { codecs } from "../platform/codec/codecs.js";
import { LeaderWatch } from "./leader-watch.js";

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

/** A standby in epoch 3, on a double of the bus that returns each probe after `tripMs()`, or loses it. */
function standby({ timesReplaced = 0, tripMs = (): number | null => 1 } = {}) {
  const state = Object.assign(createState(), { epoch: 3 });
  let ids = 0;
  const hear = (value) => watch.hear([{ topic: "events", partition: 0, offset: 0, key: null, value }]);
  const send = async ([{ value }]) => {
    const ms = tripMs();
    if (ms !== null) setTimeout(() => hear(value), ms);
  };
  const watch = new LeaderWatch({
    bus: { send },
    clock: { ...systemClock, elapsedMs: () => Date.now() },
    newId: () => String(++ids),
    replica: { state, clockMs: 0 },
    sessionMs: 1_200,
    timesReplaced: () => timesReplaced,
  });
  watch.start();
  // Rounded, to leave out the few milliseconds that quick probes take.
  const goneAt = watch.gone.then(() => Math.round(Date.now() / 50) * 50);
  return {
    state,
    hear,
    announce: (sessionMs, epoch = 3) =>
      hear(codecs.Announcement.encode({ revision: 0, epoch, clockMs: 0, sessionMs, probe: null })),
    goneAtMs: () => vi.runAllTimersAsync().then(() => goneAt),
  };
}

test.each([
  ["the session that the leader has announced", 3_000, 0, 3_000],
  ["five times as long, once it has been replaced itself", 1_200, 1, 6_000],
  ["ten times as long after the second time", 1_200, 2, 12_000],
  ["not at all for a leader that resigns", 0, 2, 0],
])("a standby waits %s", async (_, sessionMs, timesReplaced, expectedMs) => {
  const { announce, goneAtMs } = standby({ timesReplaced });
  announce(sessionMs);
  expect(await goneAtMs()).toBe(expectedMs);
});

test("a leader that has not been heard gets two sessions, whatever its predecessor says", async () => {
  const { state, announce, goneAtMs } = standby();
  announce(500);
  state.epoch = 4;
  announce(0, 3);
  expect(await goneAtMs()).toBe(2_400);
});

test("a batch is a sign of life, and a former leader's announcement is not", async () => {
  const { announce, hear, goneAtMs } = standby();
  announce(1_200);
  setTimeout(() => hear(Buffer.from("a batch")), 1_100);
  setTimeout(() => announce(1_200, 2), 2_000);
  expect(await goneAtMs()).toBe(1_100 + 1_200);
});

test("after an outage of the broker, the leader has five seconds to come back", async () => {
  const { announce, goneAtMs } = standby({ tripMs: () => Math.max(1, 60_000 - Date.now()) });
  announce(1_200);
  expect(await goneAtMs()).toBe(60_000 + 5_000 + 450);
});

test("a lost probe is sent again", async () => {
  const trips = [null];
  const { announce, goneAtMs } = standby({ tripMs: () => (trips.length > 0 ? trips.pop() : 1) });
  announce(1_200);
  expect(await goneAtMs()).toBeLessThan(4_000);
});
