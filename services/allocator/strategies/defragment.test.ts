import { expect, test } from "vitest";
import { completeLaunch, completeSettings } from "../../client/requests.js";
import type { Request } from "../../core/messages.generated.js";
import { amountsOf } from "../../core/model/amounts.js";
import type { State } from "../../core/model/state.js";
import { plainQueueSpec } from "../../core/queues/tree.js";
import { restoreState } from "../../core/snapshot/restore.js";
import { saveState } from "../../core/snapshot/save.js";
import { gpuNode, pod } from "../../simulator/packing/pods.fixture.js";
import { VirtualCluster } from "../../simulator/virtual-cluster.js";
import { createStrategies } from "./strategies.js";

/** A cluster whose log holds earlier demand for `usual`, all of which has gone again. */
function clusterThatSaw(nodes: ReturnType<typeof gpuNode>[], usual: Request[]) {
  const cluster = new VirtualCluster({
    nodes,
    queues: [{ ...plainQueueSpec("root.default"), strategy: "defragment" }],
  });
  let jobs = 0;
  const place = (request: Request, seconds = "infinity") => {
    const id = `job${++jobs}`;
    const requests = [{ ...request, launch: completeLaunch({ command: ["sleep", seconds] }) }];
    cluster.submit(id, { user: "u" }, { settings: completeSettings({}), requests });
    cluster.runUntil(cluster.nowMs + 2_000);
    const container = [...cluster.state.containers].find(({ request }) => request.application.id === id);
    return container && `${container.node.name}:${container.gpus}`;
  };
  for (let round = 0; round < 16; round++) for (const request of usual) place(request, "1");
  return { cluster, place };
}

test.each([
  [400, "n:0"],
  [300, "n:1"],
])("leaves room on a device for the usual request of %i", (usual, expected) => {
  const { place } = clusterThatSaw([gpuNode("n", 2)], [pod(usual)]);
  // The last can leave 200 and 400 free, or 300 and 300.
  expect([place(pod(700)), place(pod(600)), place(pod(100))]).toEqual(["n:0", "n:1", expected]);
});

test("keeps work without GPUs off the CPU that GPUs will need", () => {
  const { place } = clusterThatSaw([gpuNode("tight", 4, 32), gpuNode("roomy", 4, 96)], [pod(1000, 8)]);
  expect(place(pod(0, 16))).toBe("roomy:");
});

test.each([
  ["A", "b:0"],
  ["B", "a:0"],
])("leaves model %s to the requests that can use no other", (model, expected) => {
  const { place } = clusterThatSaw(
    [gpuNode("a", 2, 64, "A"), gpuNode("b", 2, 64, "B")],
    [pod(1000, 4, `gpu.model=${model}`)],
  );
  expect(place(pod(1000, 4))).toBe(expected);
});

test("packs where there are no GPUs", () => {
  const { place } = clusterThatSaw([gpuNode("a", 0), gpuNode("b", 0), gpuNode("c", 0)], []);
  expect(new Set([1, 2, 3].map((cores) => place(pod(0, cores)))).size).toBe(1);
});

test("scores the same from a snapshot as from the whole log", () => {
  const { cluster, place } = clusterThatSaw(
    [gpuNode("a", 2), gpuNode("b", 8, 32)],
    [pod(300, 2), pod(1000, 9), pod(450, 5)],
  );
  place(pod(450, 5));
  const scores = (state: State) => {
    const strategy = createStrategies(state).get("defragment");
    return [...state.nodes.values()].map((node) => strategy?.score(node, amountsOf(pod(300).size)));
  };
  const restored = restoreState(JSON.parse(JSON.stringify([...saveState(cluster.state)])));
  expect(scores(restored)).toEqual(scores(cluster.state));
  expect(restored.popularity).toEqual(cluster.state.popularity);
  restored.popularity.common = [];
  expect(scores(restored)).not.toEqual(scores(cluster.state));
});
