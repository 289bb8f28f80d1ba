import fc from "fast-check";
import { expect, test } from "vitest";
import { ClusterContainers, NodeContainers, RequestContainers } from "./container-index.js";

const links = ["InCluster", "OnNode", "OfRequest"].flatMap((list) => [`older${list}`, `newer${list}`]);
const container = (id) => ({ id, ...Object.fromEntries(links.map((name) => [name, null])) });
const idsIn = (list) => [...list].map(({ id }) => id);
/** On both sides of a page's edge, of 32 bits, and of where local grants start. */
const ids = [32, 2 ** 31, 2 ** 32, 2 ** 51].flatMap((edge) => [edge - 2, edge - 1, edge, edge + 1]);

test("after any grants and ends, each list has what a Map would, in its order", () => {
  const property = fc.property(fc.array(fc.constantFrom(...ids), { maxLength: 60, size: "max" }), (toggled) => {
    const cluster = new ClusterContainers();
    const nodes = [new NodeContainers(), new NodeContainers()];
    const requests = [new RequestContainers(), new RequestContainers(), new RequestContainers()];
    const model = new Map();
    for (const id of toggled) {
      const [live, fresh] = [model.get(id), container(id)];
      for (const list of [cluster, nodes[id % 2], requests[id % 3]]) {
        if (live) list.delete(live);
        else list.add(fresh);
      }
      if (!model.delete(id)) model.set(id, fresh);
      if (live) expect(live).toEqual(container(id));
    }
    for (const lists of [[cluster], nodes, requests]) {
      for (const [i, list] of lists.entries()) {
        const expected = [...model.keys()].filter((id) => id % lists.length === i);
        expect([list.size, idsIn(list)]).toEqual([expected.length, expected]);
      }
    }
    for (const id of [...ids, 0, -1]) expect(cluster.get(id)).toBe(model.get(id));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a loop may end the containers that it goes through", () => {
  const list = new NodeContainers();
  for (const id of [1, 2, 3]) list.add(container(id));
  for (const each of list) list.delete(each);
  expect([list.size, idsIn(list)]).toEqual([0, []]);
});
