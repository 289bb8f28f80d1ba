import { expect, test } from "vitest";
import { Cluster } from "../cluster.fixture.js";
import { pack, spread } from "../strategies/strategies.js";

function namesIn({ nodeIndex }, candidates) {
  const names = [];
  nodeIndex.refresh(candidates).walk(({ name }) => void names.push(name));
  return names.join(" ");
}

test("candidates are the nodes with room, in the strategy's order, and follow every change", () => {
  const cluster = new Cluster({ small: 1, medium: 4, large: 8 });
  const unit = cluster.ask("a", "two", { size: 2 });
  const candidates = cluster.candidatesOf(unit);
  expect(namesIn(cluster, candidates)).toBe("large medium");
  expect(namesIn(cluster, cluster.candidatesOf(unit, { strategy: pack }))).toBe("medium large");

  const containers = cluster.run("b", ["large"], { size: 5 });
  expect(namesIn(cluster, candidates)).toBe("medium large");
  cluster.run("b", ["medium"], { size: 3 });
  expect(namesIn(cluster, candidates)).toBe("large");
  cluster.release(...containers);
  cluster.join("huge", 16);
  expect(namesIn(cluster, candidates)).toBe("huge large");
  cluster.apply({ type: "NodeDrained", node: "huge", author: null, message: "", deadlineMs: null });
  expect(namesIn(cluster, candidates)).toBe("large");
});

test("requests share candidates exactly when their size and filter are the same", () => {
  const cluster = new Cluster({ plain: 4 });
  cluster.join("fast", 4, [{ name: "ssd", value: "true" }]);
  const [first, second, larger, any] = [{ where: "ssd" }, { where: "ssd" }, { where: "ssd", size: 2 }, {}].map(
    (more, i) => cluster.candidatesOf(cluster.ask(`a${i}`, "r", more)),
  );
  expect(second).toBe(first);
  expect(larger).not.toBe(first);
  expect([namesIn(cluster, first), namesIn(cluster, any)]).toEqual(["fast", "plain fast"]);
});

test("a request ever fits if an empty node would do, and that is asked again when nodes change", () => {
  const cluster = new Cluster({ n: 4 });
  cluster.run("full", ["n"], { size: 4 });
  const [fitting, large] = [4, 5].map((size) => cluster.candidatesOf(cluster.ask("a", `r${size}`, { size })));
  expect([fitting.everFits(cluster.state), large.everFits(cluster.state)]).toEqual([true, false]);
  cluster.join("larger", 5);
  expect(large.everFits(cluster.state)).toBe(true);
});

test("after one look at all nodes, only those that change are scored", () => {
  const cluster = new Cluster(Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`n${i}`, 4])));
  const scored = [];
  const strategy = { ...spread, name: "counting", score: ({ name }) => scored.push(name) };
  const candidates = cluster.nodeIndex.refresh(cluster.candidatesOf(cluster.ask("a", "r"), { strategy }));
  expect(scored.splice(0)).toHaveLength(50);
  cluster.run("b", ["n7"]);
  cluster.nodeIndex.refresh(candidates);
  expect(scored).toEqual(["n7"]);
});

test("a set that has fallen behind the journal still catches up", () => {
  const cluster = new Cluster({ n1: 1, n2: 1 });
  const candidates = cluster.nodeIndex.refresh(cluster.candidatesOf(cluster.ask("a", "r")));
  cluster.run("b", ["n1"]);
  for (let i = 0; i < 200; i++) cluster.release(...cluster.run("b", ["n2"]));
  expect(namesIn(cluster, candidates)).toBe("n2");
});

test("sets that nobody waits for are dropped in time, and those of the backlog never", () => {
  const cluster = new Cluster({ n: 1 });
  const [waiting, idle] = [2, 3].map((size) => cluster.ask("a", `r${size}`, { size }));
  cluster.block(waiting);
  const before = [waiting, idle].map((unit) => cluster.candidatesOf(unit));
  for (let seed = 1; seed <= 300; seed++) cluster.candidatesOf(idle, { seed });
  expect([waiting, idle].map((unit, i) => cluster.candidatesOf(unit) === before[i])).toEqual([true, false]);
});

test("thousands of sizes share a few heaps, and each still has exactly the nodes with room for it", () => {
  const cluster = new Cluster(
    Object.fromEntries(Array.from({ length: 1_000 }, (_, i) => [`n${i}`, i < 2 ? 9 + i : 8])),
  );
  let scored = 0;
  const strategy = { ...spread, name: "counting", score: () => Math.sign(++scored) };
  const unit = cluster.ask("a", "r");
  const setOf = (cpuMilli) => cluster.candidatesOf(unit, { size: { ...unit.request.size, cpuMilli }, strategy });
  for (let cpuMilli = 4_000; cpuMilli < 8_000; cpuMilli++) cluster.nodeIndex.refresh(setOf(cpuMilli));
  expect(scored).toBeLessThan((4_000 * 1_000) / 5);

  const large = [9_500, 9_501, 9_502].map(setOf).find(({ wider }) => wider !== null);
  expect(namesIn(cluster, large)).toBe("n1");
  const containers = cluster.run("b", ["n1"]);
  expect([namesIn(cluster, large), large.isEmpty]).toEqual(["", true]);
  const { gains } = large;
  cluster.release(...containers);
  expect([namesIn(cluster, large), large.isEmpty, large.gains > gains]).toEqual(["n1", false, true]);

  for (let use = 0; use < 100; use++) namesIn(cluster, large);
  expect([large.wider, namesIn(cluster, large)]).toEqual([null, "n1"]);
});
