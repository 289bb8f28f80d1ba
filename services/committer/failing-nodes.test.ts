import { expect, test } from "vitest";
import { nodeView } from "../read-model/views/cluster.js";
import { Bench, nodeSpec, ofType, placement } from "./leader.fixture.js";

/** `run` places one container of a request, ends it at once, and gives the verdicts that follow. */
function cluster(nodes) {
  const bench = new Bench();
  for (const node of nodes) bench.join(node, nodeSpec({ cpuMilli: 1e8, memoryMiB: 1e8 }));
  bench.submit("job", [
    { id: "r", count: 100 },
    { id: "other", count: 100 },
  ]);
  const run = (node, reason, times = 1, request = "r") =>
    Array.from({ length: times }).flatMap(() => {
      const id = bench.state.nextContainer;
      bench.place(placement("job", request, [node]));
      return bench.end(id, reason).events.filter(({ type }) => type === "NodeSetAside" || type === "NodeReinstated");
    });
  return { bench, run };
}

test("a node is blamed only once the same request has worked elsewhere", () => {
  const { bench, run } = cluster(["n1", "n2"]);
  expect(run("n1", "FAILED", 6)).toEqual([]);
  expect(run("n2", "COMPLETED", 1, "other")).toEqual([]);
  expect(run("n2", "COMPLETED")).toMatchObject([{ type: "NodeSetAside", node: "n1", failures: 6, forMs: 300_000 }]);
  expect(nodeView(bench.state, bench.state.nodes.get("n1")).failing).toMatchObject([{ failures: 6 }]);
  expect(ofType(bench.place(placement("job", "r", ["n1"])).events, "ContainersGranted")).toEqual([]);

  bench.failOver();
  expect(ofType(bench.pass(299_000).events, "NodeReinstated")).toEqual([]);
  expect(ofType(bench.pass(1_000).events, "NodeReinstated")).toMatchObject([{ node: "n1", author: null }]);
});

test("work that sometimes fails anywhere, or passes its own limits, blames no node", () => {
  const { run } = cluster(["n1", "n2"]);
  run("n2", "COMPLETED");
  for (let i = 0; i < 3; i++) expect([...run("n1", "FAILED", 4), ...run("n1", "COMPLETED")]).toEqual([]);
  run("n2", "COMPLETED");
  expect(run("n1", "OUT_OF_MEMORY", 6)).toEqual([]);
});

test("a success on the node reinstates it", () => {
  const { bench, run } = cluster(["n1", "n2"]);
  bench.place(placement("job", "other", ["n1"]));
  run("n2", "COMPLETED");
  expect(run("n1", "FAILED", 5)).toMatchObject([{ type: "NodeSetAside" }]);
  expect(ofType(bench.end(1).events, "NodeReinstated")).toHaveLength(1);
  expect(bench.state.nodes.get("n1").failingFor).toBeNull();
});

test("work that has begun to fail everywhere sets aside a third of the pool at most", () => {
  const nodes = ["n1", "n2", "n3", "n4", "n5", "n6"];
  const { run } = cluster(nodes);
  run("n6", "COMPLETED");
  expect(nodes.flatMap((node) => run(node, "FAILED", 5)).map(({ node }) => node)).toEqual(["n1", "n2"]);
});
