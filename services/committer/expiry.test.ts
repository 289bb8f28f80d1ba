import { describe, expect, test } from "vitest";
import { codecs } from "../platform/codec/codecs.js";
import { Bench, ofType, placement } from "./leader.fixture.js";

/** With a node timeout of 10 s. Silence is counted from the first probe, so expiry comes at the twelfth. */
function withNodes(count) {
  const bench = new Bench({ nodeTimeoutMs: 10_000 });
  const names = Array.from({ length: count }, (_, i) => `n${i + 1}`);
  for (const name of names) bench.join(name);
  return { bench, names };
}

const lost = (events) => ofType(events, "NodeLost").map(({ node }) => node);

describe("a silent node", () => {
  test("is lost after the timeout, and its job's container is asked for again", () => {
    const { bench } = withNodes(2);
    bench.submit("a", [{ id: "r" }]);
    bench.place(placement("a", "r", ["n2"]));
    expect(bench.probeFor(10_000, { speaking: ["n1"] })).toEqual([{ type: "NodeSilent", node: "n2" }]);
    expect(bench.probeFor(2_000, { speaking: ["n1"] })).toMatchObject([
      { type: "NodeLost", node: "n2" },
      { type: "RetryScheduled", retry: { delayMs: 0, failures: 0 } },
      { type: "RequestRetried", indexes: [0] },
    ]);
  });

  test("fails a job that must not run twice, whatever its retries", () => {
    const { bench } = withNodes(1);
    bench.submit("a", [{ id: "r", retries: 3, onNodeLost: "FAIL" }]);
    bench.place(placement("a", "r", ["n1"]));
    expect(ofType(bench.probeFor(12_000), "ApplicationFinished")).toMatchObject([
      { outcome: "FAILED", message: expect.stringContaining("NODE_LOST") },
    ]);
  });

  test("is logged as heard when it speaks again", () => {
    const { bench } = withNodes(1);
    expect(bench.probeFor(6_000)).toEqual([{ type: "NodeSilent", node: "n1" }]);
    expect(bench.probeFor(12_000, { speaking: ["n1"] })).toEqual([{ type: "NodeHeard", node: "n1" }]);
  });

  test.each([
    ["no marker comes back", (bench) => bench.probeFor(60_000, { flows: () => false })],
    ["one partition is stuck", (bench) => bench.probeFor(60_000, { flows: ({ partition }) => partition === 0 })],
    ["the committer is paused", (bench) => bench.pass(60_000).events],
  ])("is not counted as silent while %s", (_, outage) => {
    const { bench } = withNodes(1);
    bench.probeFor(2_000);
    expect(lost([...outage(bench), ...bench.probeFor(8_000)])).toEqual([]);
    expect(lost(bench.probeFor(4_000))).toEqual(["n1"]);
  });

  test("is not counted as silent by markers that come back late", () => {
    const { bench } = withNodes(1);
    const backlog = [];
    bench.probeFor(60_000, { flows: (marker) => backlog.push(marker) < 0 });
    const late = backlog.map(({ topic, value, partition }) => bench.message(topic, value, partition));
    expect(late).toHaveLength(120);
    expect(bench.deliver(...late).events).toEqual([]);
  });

  test("gets a whole timeout from a new leader", () => {
    const { bench } = withNodes(1);
    bench.probeFor(9_000);
    bench.failOver();
    expect(lost(bench.probeFor(10_000))).toEqual([]);
    expect(lost(bench.probeFor(2_000))).toEqual(["n1"]);
  });
});

/** Each second, `lagOf` says how many seconds old a marker must be to come back. */
function probeWithLag(bench, seconds, lagOf, { speaking = [], inFlight = [] } = {}) {
  const events = [];
  for (let second = 0; second < seconds; second++) {
    const flows = (marker) => inFlight.push({ ...marker, sentMs: bench.now.elapsedMs }) < 0;
    events.push(...bench.probeFor(1_000, { speaking, flows }));
    for (const marker of inFlight.filter((sent) => bench.now.elapsedMs - sent.sentMs >= lagOf(sent, second) * 1_000)) {
      inFlight.splice(inFlight.indexOf(marker), 1);
      events.push(...bench.deliver(bench.message(marker.topic, marker.value, marker.partition)).events);
    }
  }
  return events;
}

describe("when input lags", () => {
  test.each([0, 1, 2, 45])("by a steady %i s, a silent node and a silent master expire that much later", (lag) => {
    const { bench } = withNodes(2);
    bench.register("a", { timeoutMs: 10_000 });
    const options = { speaking: ["n1"], inFlight: [] };
    expect(probeWithLag(bench, 11 + lag, () => lag, options)).toEqual([{ type: "NodeSilent", node: "n2" }]);
    expect(bench.leader.inputLagMs(bench.now)).toBe(lag * 1_000);
    const events = probeWithLag(bench, 1, () => lag, options);
    expect(lost(events)).toEqual(["n2"]);
    expect(ofType(events, "ApplicationFinished")).toMatchObject([{ outcome: "FAILED" }]);
  });

  test.each([
    ["more and more", (_, second) => second / 2],
    ["in one partition only", ({ partition }) => partition * 7],
    ["and is read in bursts", (_, second) => (second % 3 === 0 ? 0 : Infinity)],
  ])("%s, a silent node is still lost", (_, lagOf) => {
    const { bench } = withNodes(2);
    expect(lost(probeWithLag(bench, 40, lagOf, { speaking: ["n1"] }))).toEqual(["n2"]);
  });

  test("a partition that gets stuck makes nobody look silent while another works through its backlog", () => {
    const { bench } = withNodes(1);
    const inFlight = [];
    probeWithLag(bench, 40, ({ partition }) => partition * 30, { speaking: ["n1"], inFlight });
    expect(probeWithLag(bench, 60, ({ partition }) => (partition === 0 ? Infinity : 30), { inFlight })).toEqual([]);
  });

  test("the reported lag grows while nothing comes back, even if the leader cannot probe", () => {
    const { bench } = withNodes(1);
    bench.probeFor(3_000);
    bench.pass(21_000);
    expect(bench.leader.inputLagMs(bench.now)).toBe(20_000);
    bench.probeFor(1_000);
    expect(bench.leader.inputLagMs(bench.now)).toBe(0);
  });
});

test("a marker of a round that was never sent does not hide the real ones", () => {
  const { bench } = withNodes(1);
  bench.probeFor(1_000);
  bench.deliver(bench.message("heartbeats", codecs.Marker.encode({ epoch: bench.state.epoch, round: 2 ** 40 })));
  expect(lost(bench.probeFor(11_000))).toEqual(["n1"]);
});

describe("when many nodes fall silent at once", () => {
  test("expiry pauses and says so, and the last to return get a whole timeout", () => {
    const { bench, names } = withNodes(6);
    expect(bench.probeFor(60_000, { speaking: ["n1"] })).toEqual([
      ...names.slice(1).map((node) => ({ type: "NodeSilent", node })),
      { type: "ExpiryPaused", silent: 5, nodes: 6 },
    ]);
    const speaking = names.slice(0, 5);
    expect(bench.probeFor(10_000, { speaking })).toEqual([
      ...speaking.slice(1).map((node) => ({ type: "NodeHeard", node })),
      { type: "ExpiryResumed" },
    ]);
    expect(lost(bench.probeFor(2_000, { speaking }))).toEqual(["n6"]);
  });

  test("the pause ends after twenty timeouts", () => {
    const { bench, names } = withNodes(5);
    expect(lost(bench.probeFor(200_000))).toEqual([]);
    expect(lost(bench.probeFor(2_000))).toEqual(names);
  });

  test.each([
    [4, 4],
    [5, 10],
  ])("%i of %i are too few for a pause", (silent, count) => {
    const { bench, names } = withNodes(count);
    expect(lost(bench.probeFor(12_000, { speaking: names.slice(silent) }))).toEqual(names.slice(0, silent));
  });
});

test("a master's silence ends its application, but only while requests flow and not after a call", () => {
  const bench = new Bench();
  bench.register("a", { timeoutMs: 10_000 });
  expect(bench.probeFor(60_000, { flows: ({ topic }) => topic !== "requests" })).toEqual([]);
  expect(bench.probeFor(8_000)).toEqual([]);
  bench.call("a", { type: "KeepAlive", attempt: 1, received: 0, resend: false });
  expect(bench.probeFor(10_000)).toEqual([]);
  expect(ofType(bench.probeFor(1_000), "ApplicationFinished")).toMatchObject([{ outcome: "FAILED" }]);
});
