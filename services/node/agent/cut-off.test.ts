import { expect, it } from "vitest";
import { AgentHarness, guaranteed, opportunistic } from "./agent.fixture.js";

/** Container 1 is a job's and 2 a service's. The node timeout is 30 s. */
function busyNode() {
  const harness = new AgentHarness(undefined, { noticesCutOff: true });
  harness.order([guaranteed(1, 2), guaranteed(2, 2, { onCutOff: "RUN" }), opportunistic(3)]);
  for (const container of [1, 2]) harness.step({ type: "started", container, ports: [] });
  harness.order([], { acknowledged: 3 });
  const at = (nowMs: number, ...inputs) => {
    harness.nowMs = nowMs;
    return harness.step(...inputs);
  };
  const pauses = () =>
    harness.effects.flatMap((effect) => (effect.type === "setPaused" ? `${effect.container} ${effect.paused}` : []));
  return { harness, at, pauses };
}

it("pauses jobs but not services shortly before the timeout, and starts nothing", () => {
  const { harness, at, pauses } = busyNode();
  at(5_000, { type: "heartbeatTaken", sentAtMs: 1_000 });
  expect(harness.agent.ready).toBe(true);
  at(27_999);
  expect([pauses(), harness.agent.ready, harness.agent.wakeAtMs]).toEqual([[], false, 28_000]);
  at(28_000);
  harness.end(2);
  expect([pauses(), harness.spawned]).toEqual([["1 true"], [1, 2]]);
});

it("runs on for as long as a gateway vouches for it", () => {
  const { at, pauses } = busyNode();
  for (let nowMs = 11_000; nowMs <= 101_000; nowMs += 10_000) {
    expect(at(nowMs)).toContainEqual({ type: "askGateway", incarnation: 77 });
    at(nowMs, { type: "vouched", askedAtMs: nowMs });
  }
  expect(pauses()).toEqual([]);
  at(118_000);
  expect(pauses()).toEqual(["1 true"]);
});

it("resumes only when the committer has heard it again, even across a restart", () => {
  const { harness, at, pauses } = busyNode();
  at(40_000, { type: "heartbeatTaken", sentAtMs: 39_999 });
  harness.restart();
  harness.order([], { acknowledged: 4 });
  expect(pauses()).toEqual(["1 true", "1 true"]);
  harness.order([], { acknowledged: 5 });
  expect([pauses().at(-1), harness.agent.ready]).toEqual(["1 false", true]);
});

it.each([
  ["once the committer has heard it", { acknowledged: 5 }, [1, 2, 3]],
  ["never, if it was lost meanwhile", { instruction: "REJOIN" }, [1, 2]],
])("after a restart, starts a queued container %s", (_, answer, spawned) => {
  const { harness } = busyNode();
  harness.restart();
  harness.end(1);
  expect(harness.spawned).toEqual([1, 2]);
  harness.order([], answer);
  expect(harness.spawned).toEqual(spawned);
});

it("kills what it paused if it was lost, and reports the ends as its next incarnation", () => {
  const { harness, at, pauses } = busyNode();
  harness.end(2);
  at(40_000);
  expect(harness.order([], { instruction: "REJOIN" })).toContainEqual({ type: "stop", container: 1, graceMs: 0 });
  harness.recorded = [harness.agent.snapshot()];
  harness.restart();
  for (const container of [1, 3]) harness.end(container, 137);
  expect(pauses().filter((each) => each.endsWith("false"))).toEqual([]);
  expect(harness.heartbeat().reports).toMatchObject([
    { type: "Described" },
    { type: "LostProcessEnded", application: "app", container: 2, reason: "COMPLETED" },
    { type: "LostProcessEnded", application: "app", container: 1, reason: "KILLED", exitCode: 137 },
  ]);
});
