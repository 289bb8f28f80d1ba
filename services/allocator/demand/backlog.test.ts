import { expect, test } from "vitest";
import { FairOrder } from "../../core/queues/fair-order.js";
import { Cluster, idOf, percent } from "../cluster.fixture.js";
import { Turns } from "../order/turns.js";

const queues = { a: {}, b: {}, capped: { max: percent(50) }, perUser: { userMax: percent(50) } };
const bucketsOf = ({ demand }) => [...demand.backlog.buckets].map(({ units }) => [...units].map(idOf));

test.each([
  ["queues", false, { queue: "a" }, { queue: "b" }],
  ["users under one max", true, { queue: "capped" }, { queue: "capped", user: "bob" }],
  ["counts and priorities", true, {}, { count: 5, priority: 3, maxRunning: 2 }],
  ["the size of their gangs", false, { gang: "g", count: 2 }, { gang: "g", count: 3 }],
  ["sizes", false, {}, { size: 2 }],
  ["wheres", false, {}, { where: "ssd" }],
  ["time limits", true, {}, { timeLimitMs: 1_000 }],
  ["a queue with a max and one without", false, {}, { queue: "capped" }],
  ["users under a userMax", false, { queue: "perUser" }, { queue: "perUser", user: "bob" }],
])("requests that differ in %s share a bucket: %s", (_, shared, first, second) => {
  const cluster = new Cluster({ n: 4 }, queues);
  cluster.block(cluster.ask("x", "x", { queue: "a", ...first }), cluster.ask("y", "y", { queue: "a", ...second }));
  expect(bucketsOf(cluster)).toEqual(shared ? [["x", "y"]] : [["x"], ["y"]]);
});

test.each([
  { maxPerNode: 1 },
  { constraint: "NOTIN,NODE,web" },
  { prefer: { nodes: ["n"], racks: [], relax: "ANY" } },
  { algorithm: "soft" },
])("no try can stand for a request with %j", (more) => {
  const cluster = new Cluster({ n: 4 });
  const unit = cluster.ask("x", "x", more);
  cluster.block(unit);
  expect(unit.bucket.candidates).toBeNull();
});

test("a pass does not see a bucket at its queue's max until that queue's use changes", () => {
  const capped = { max: percent(10) };
  const cluster = new Cluster({ n: 10 }, { a: capped, b: capped });
  const { backlog } = cluster.demand;
  const [running] = ["a", "b"].flatMap((queue) => cluster.run(queue, ["n"], { queue }));
  const units = ["a", "b"].map((queue) => cluster.ask(queue, queue));
  cluster.block(...units);
  const seen = () => [...backlog.uncappedBuckets()].map(({ order }) => idOf(order.first));
  expect(seen()).toEqual([]);
  cluster.release(running);
  for (const { application } of units) backlog.touch(application);
  expect(seen()).toEqual(["a"]);
});

test("a unit leaves the backlog when it wakes, and an empty bucket goes", () => {
  const cluster = new Cluster({ n: 4 });
  const units = [cluster.ask("x", "x"), cluster.ask("y", "y"), cluster.ask("z", "z", { size: 2 })];
  cluster.block(...units);
  for (const unit of units.slice(1)) cluster.demand.wakeUnit(unit);
  expect([bucketsOf(cluster), cluster.demand.backlog.size]).toEqual([[["x"]], 1]);
});

test("a pass is offered the backlog in the fair order as it is now, and nothing more of a blocked bucket", () => {
  const cluster = new Cluster({ n: 10 });
  const { backlog } = cluster.demand;
  const ask = (user, size) => cluster.ask(user, user, { user, size });
  cluster.block(ask("ann", 1), ask("bob", 1), ask("cy", 2), ask("di", 2));
  cluster.run("ann", ["n"]);
  backlog.touch(cluster.state.applications.get("ann"));

  const turns = new Turns(backlog, new FairOrder(cluster.state, []), () => true);
  const offered = [];
  for (let unit = turns.next(); unit !== undefined; unit = turns.next()) {
    offered.push(idOf(unit));
    turns.close(turns.bucketOf(unit));
    turns.update(null);
  }
  expect(offered).toEqual(["bob", "cy"]);
});

test("a sleeper is woken when its candidates gain a node, and not for one that it has already seen", () => {
  const cluster = new Cluster({ n1: 1, n2: 1 });
  const { demand, nodeIndex } = cluster;
  const [container] = cluster.run("full", ["n1"]);
  const unit = cluster.ask("x", "x");
  demand.sleep(unit, [nodeIndex.refresh(cluster.candidatesOf(unit))]);
  demand.wakeForNewRoom(nodeIndex);
  expect(demand.awake.has(unit)).toBe(false);
  cluster.release(container);
  demand.wakeForNewRoom(nodeIndex);
  expect(demand.awake.has(unit)).toBe(true);
});
