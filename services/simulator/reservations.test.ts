import { expect, test } from "vitest";
import { jobOf, nodesOf } from "./cluster.fixture.js";
import { VirtualCluster } from "./virtual-cluster.js";

const reservationIn = ({ state }) => [...state.reservations.values()][0];

test("a gang's reservation leaves a node that its master has come to avoid", () => {
  const cluster = new VirtualCluster({ nodes: nodesOf(3, 4) });
  const ana = { user: "ana" };
  cluster.submit("full", ana, jobOf(3, null, { cpu: 4 }));
  cluster.at(100, () => cluster.submit("pair", ana, jobOf(2, null, { cpu: 4, gang: "g" })));
  const reserved = () => [...reservationIn(cluster).spots.keys()].map(({ name }) => name).sort();

  cluster.runUntil(2_000);
  expect(reserved()).toEqual(["n1", "n2"]);
  cluster.allocate("pair", ana, { sequence: 1, avoid: ["n1"] });
  // A pass runs only when somebody asks for room, or some is freed.
  cluster.submit("later", ana, jobOf(1, null, { cpu: 4 }));
  cluster.runUntil(4_000);
  expect(reserved()).toEqual(["n2", "n3"]);
});

test("no reservation is proposed on a node that was drained since it was planned", () => {
  const refusals = [];
  const afterBatch = ({ events }) => refusals.push(...events.flatMap((event) => event.refusals ?? []));
  const cluster = new VirtualCluster({ nodes: nodesOf(1, 4), observer: { afterBatch } });
  cluster.submit("two", { user: "ana" }, jobOf(2, null, { cpu: 4 }));
  cluster.at(500, () => cluster.admin({ type: "Drain", node: "n1", deadlineMs: null }));
  cluster.runUntil(3_000);
  expect(cluster.state.containers.size).toBe(1);
  expect(refusals).toEqual([]);
});

test.each([
  ["before it is asked for", 50],
  ["while it waits", 500],
])("a request whose only node was avoided %s reserves room once that is lifted", (_, avoidAtMs) => {
  const cluster = new VirtualCluster({ nodes: nodesOf(1, 4) });
  const ana = { user: "ana" };
  const [large] = jobOf(1, null, { id: "large", cpu: 4 }).requests;
  const calls = [
    [avoidAtMs, { avoid: ["n1"] }],
    [100, { requests: [large] }],
    [5_000, { unavoid: ["n1"] }],
  ].sort(([a], [b]) => a - b);
  cluster.submit("own", ana, jobOf(1, null, { cpu: 2 }));
  for (const [i, [atMs, changes]] of calls.entries()) {
    cluster.at(atMs, () => cluster.allocate("own", ana, { sequence: i + 1, ...changes }));
  }
  cluster.runUntil(4_000);
  expect(reservationIn(cluster)).toBeUndefined();
  cluster.runUntil(7_000);
  expect(reservationIn(cluster)?.request.role).toBe("large");
  cluster.allocate("own", ana, { sequence: 4, requests: jobOf(1, null, { id: "small", cpu: 1 }).requests });
  cluster.runUntil(9_000);
  expect([...cluster.state.containers].map(({ request }) => request.role)).toEqual(["work"]);
});
