import { describe, expect, test } from "vitest";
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
    expect(bench.probeFor(10_000, { speaking: ["n1"] })).toEqual([]);
    expect(bench.probeFor(2_000, { speaking: ["n1"] })).toMatchObject([
      { type: "NodeLost", node: "n2" },
      { type: "RequestRetried", indexes: [0] },
    ]);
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

describe("when many nodes fall silent at once", () => {
  test("expiry pauses and says so, and the last to return get a whole timeout", () => {
    const { bench, names } = withNodes(6);
    expect(bench.probeFor(60_000, { speaking: ["n1"] })).toEqual([{ type: "ExpiryPaused", silent: 5, nodes: 6 }]);
    const speaking = names.slice(0, 5);
    expect(bench.probeFor(10_000, { speaking })).toEqual([{ type: "ExpiryResumed" }]);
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
