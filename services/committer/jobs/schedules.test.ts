import { expect, test } from "vitest";
import { Bench, ofType } from "../leader.fixture.js";

const minuteMs = 60_000;

/** The bench starts at midnight UTC on 1 January 2025. */
function scheduled(settings) {
  const bench = new Bench();
  expect(bench.submit("tick", [{ id: "r" }], { settings }).answers).toMatchObject([{ type: "Accepted" }]);
  return bench;
}

const firings = (bench) =>
  ofType(
    bench.log.flatMap(({ batch }) => batch.events),
    "ScheduleFired",
  ).map(({ run, message }) => run ?? message);

test("each time fires once as a job of its own, through failovers", () => {
  const bench = scheduled({ schedule: "0 2 * * *", timeZone: "Europe/Berlin", overlap: "ALLOW" });
  bench.pass(60 * minuteMs - 1);
  expect(firings(bench)).toEqual([]);
  for (const passedMs of [1, 1, 24 * 60 * minuteMs]) {
    bench.pass(passedMs);
    bench.failOver();
    bench.pass(0);
  }
  expect(firings(bench)).toEqual(["tick-20250101T0100Z", "tick-20250102T0100Z"]);
  const { user, settings, waiting } = bench.state.applications.get("tick-20250102T0100Z");
  expect([user, settings.runOf, settings.schedule, waiting.size]).toEqual(["ann", "tick", "", 1]);
  expect(bench.state.applications.get("tick").waiting.size).toBe(0);
});

test("a time is skipped while the last run has not ended, and a killed schedule fires no more", () => {
  const bench = scheduled({ schedule: "* * * * *" });
  const kill = (application) => bench.admin({ type: "Kill", application, asOwner: false });
  bench.pass(minuteMs);
  bench.pass(minuteMs);
  kill("tick-20250101T0001Z");
  bench.pass(minuteMs);
  kill("tick");
  bench.pass(minuteMs);
  expect(firings(bench)).toEqual(["tick-20250101T0001Z", "tick-20250101T0001Z has not ended", "tick-20250101T0003Z"]);
  expect([...bench.state.applications.keys()]).toEqual(["tick-20250101T0003Z"]);
});

test("after a long time without a leader, the first time that was missed fires, and those of the last hour", () => {
  const bench = scheduled({ schedule: "*/30 * * * *", overlap: "ALLOW" });
  bench.now = { ...bench.now, wallMs: bench.now.wallMs + 610 * minuteMs };
  bench.failOver();
  bench.pass(0);
  expect(firings(bench)).toEqual(["tick-20250101T0030Z", "tick-20250101T0930Z", "tick-20250101T1000Z"]);
});

test("another user cannot stop a run by taking its id", () => {
  const bench = scheduled({ schedule: "* * * * *" });
  bench.submit("tick-20250101T0001Z", [{ id: "r" }], { user: "bob" });
  bench.pass(minuteMs);
  expect(firings(bench)).toEqual(["tick-20250101T0001Z-2"]);
});

test.each([
  [{ schedule: "* * * * * *" }, "five fields"],
  [{ schedule: "0 0 30 2 *" }, "never comes"],
  [{ schedule: "0 2 * * *", timeZone: "Berlin" }, "not a time zone"],
  [{ timeZone: "Europe/Berlin" }, "needs a schedule"],
  [{ after: ["absent"] }, "waits for absent, which is not open"],
])("%j is refused", (settings, cause) => {
  const bench = new Bench();
  const { answers } = bench.submit("job", [{ id: "r" }], { settings });
  expect(answers).toMatchObject([{ type: "Refused", message: expect.stringContaining(cause) }]);
  expect(bench.state.applications.size).toBe(0);
});
