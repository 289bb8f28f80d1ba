import { expect, test, vi } from "vitest";
import { readJobValue } from "../../formats/job-file.js";
import { jobOf, nodesOf } from "../../simulator/cluster.fixture.js";
import { VirtualCluster } from "../../simulator/virtual-cluster.js";
import { InFlight } from "./in-flight.js";

const user = { user: "ana" };
const gangOf = (...requests) =>
  readJobValue({ requests: requests.map((more, i) => ({ id: `w${i}`, role: "w", gang: "g", command: "w", ...more })) });
const inRacksOf = (size, nodes) =>
  nodes.map(({ name, spec }, i) => ({ name, spec: { ...spec, rack: `r${Math.floor(i / size)}` } }));
const oneRack = "IN,RACK,w";

test.each([
  ["no rack has the nodes", [{ count: 5, cpu: 8, constraint: oneRack }]],
  ["it keeps one to a node of one rack", [{ count: 5, maxPerNode: 1, constraint: oneRack }]],
  ["its constraint keeps one to a node", [{ count: 5, constraint: `AND(${oneRack}:NOTIN,NODE,w)` }]],
  ["a small member hides large ones", [{ constraint: oneRack }, { count: 5, cpu: 8, constraint: oneRack }]],
  ["no node has the cores", [{ count: 9, constraint: "IN,NODE,w" }]],
  ["there are too few racks", [{ count: 4, maxPerRack: 1 }]],
  ["the room is in pieces", [{ count: 13, cpu: 5 }]],
])("a gang is not searched for at every grant when %s", (_, requests) => {
  const cluster = new VirtualCluster({ nodes: inRacksOf(4, nodesOf(12, 8)) });
  cluster.submit("gang", user, gangOf(...requests));
  cluster.runUntil(1_000);
  const add = vi.spyOn(InFlight.prototype, "add");
  cluster.submit("churn", user, jobOf(20, 100, { maxRunning: 1 }));
  cluster.runUntil(5_000);
  expect(add.mock.calls.map(([{ request }]) => request.application.id)).toEqual(new Array(20).fill("churn"));
  add.mockRestore();
});

test("a gang finds the last of many racks as soon as that has room", () => {
  const nodes = inRacksOf(50, nodesOf(2_500, 1)).filter((_, i) => i % 50 > 0 || i >= 2_450);
  const cluster = new VirtualCluster({ nodes });
  cluster.submit("in-the-way", user, jobOf(1, 1_000, { where: "rack=r49" }));
  cluster.at(100, () => cluster.submit("gang", user, gangOf({ count: 50, constraint: oneRack })));
  const live = (atMs) => cluster.runUntil(atMs) ?? cluster.state.applications.get("gang").live;
  expect([live(900), live(1_100)]).toEqual([0, 50]);
});
