import { afterEach, describe, expect, test } from "vitest";
import { limits } from "../core/limits.js";
import { Bench, ofType } from "./leader.fixture.js";

const weekMs = 7 * 86_400_000;
const usualLimits = { ...limits };
afterEach(() => Object.assign(limits, usualLimits));

function withLostNode(drain) {
  const bench = new Bench();
  bench.join("n1");
  if (drain !== undefined) bench.admin({ type: "Drain", node: "n1", ...drain });
  expect(ofType(bench.probeFor(bench.settings.nodeTimeoutMs + 5_000), "NodeLost")).toHaveLength(1);
  return bench;
}

test.each([[undefined], [{ deadlineMs: null }], [{ deadlineMs: 3_600_000 }], [{ deadlineMs: 4 * weekMs }]])(
  "a lost node with the drain %j is forgotten after a week",
  (drain) => {
    const bench = withLostNode(drain);
    bench.failOver();
    bench.pass(weekMs - 60_000);
    expect(bench.state.nodes.has("n1")).toBe(true);
    bench.pass(60_000);
    expect(bench.state.nodes.has("n1")).toBe(false);
  },
);

describe("at the limit on nodes", () => {
  test("a new node takes the place of a lost one", () => {
    const bench = withLostNode();
    limits.nodes = 2;
    bench.join("n2");
    bench.join("n3");
    expect([...bench.state.nodes.keys()]).toEqual(["n2", "n3"]);
  });

  test("a node that cannot join is named in a dead letter, with the limit", () => {
    const bench = new Bench();
    limits.nodes = 1;
    bench.join("n1");
    const cause = "node n2 cannot join: the cluster has 1 live nodes, which is the limit";
    expect(bench.join("n2")).toMatchObject({ events: [], deadLetters: [{ cause }] });
  });
});

test("a master's used-up requests are forgotten by an event, so a later limit does not change the log's meaning", () => {
  const bench = new Bench();
  const ids = () => [...bench.state.applications.get("app").requests.keys()];
  limits.idleRequestsPerApplication = 2;
  bench.register("app");
  const requests = ["a", "b", "c", "d", "e"].map((id) => ({ id }));
  const { events } = bench.allocate("app", 1, { requests, cancel: requests.map(({ id }) => id) });
  expect(ofType(events, "RequestsForgotten")).toMatchObject([{ requests: ["a", "b", "c"] }]);
  limits.idleRequestsPerApplication = 1_000;
  bench.failOver();
  expect(ids()).toEqual(["d", "e"]);
});
