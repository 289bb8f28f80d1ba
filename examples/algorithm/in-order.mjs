// Fills node1, then node2 and so on, so that the nodes with the highest numbers stay empty and can be switched off.
// Load it with `heddle dev --algorithm in-order.mjs`, or the same flag of every allocator.

/** @param {import("heddle/placement").NodeView} node */
function numberOf(node) {
  return Number(/\d+$/.exec(node.name)?.[0] ?? 0);
}

/** @type {import("heddle/placement").PlacementAlgorithm} */
export default {
  name: "in-order",
  *place(requests, cluster) {
    for (const request of requests) {
      while (request.open > 0) {
        const node = cluster.best(request, { cost: numberOf });
        if (node === null) break;
        yield { type: "placed", request, node };
      }
    }
  },
};
