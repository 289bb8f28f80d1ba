/** The built-in algorithms. They use nothing that a plug-in cannot. */

import type { ClusterView, Placed, PlacementAlgorithm, Rejected, RequestView } from "../algorithm.js";

const mostConflicts = 10;

/** Keeps its constraints, and waits. */
export const patient: PlacementAlgorithm = {
  name: "patient",
  *place(requests, cluster) {
    for (const request of requests) {
      while (request.open > 0) {
        const node = cluster.best(request);
        if (node === null) break;
        yield { type: "placed", request, node };
      }
    }
  },
};

/** Keeps its constraints, and rejects what it cannot place. */
export const strict: PlacementAlgorithm = {
  name: "strict",
  *place(requests, cluster) {
    for (const request of requests) {
      while (request.open > 0) {
        const step = placeOrReject(request, cluster);
        if (step !== null) yield step;
        if (step?.type !== "placed") break;
      }
    }
  },
};

/** Breaks as few of its constraints as it can. */
export const soft: PlacementAlgorithm = {
  name: "soft",
  *place(requests, cluster) {
    for (const request of requests) {
      // Once every node has been seen to break something, the next container need not look at them all again.
      let goodEnough = 0;
      while (request.open > 0) {
        const node = cluster.best(request, {
          cost: (candidate) => cluster.broken(request, candidate).length,
          goodEnough,
        });
        if (node === null) break;
        const broke = cluster.broken(request, node);
        yield { type: "placed", request, node };
        // Unless the container has itself become what an affinity of the next one wants.
        const still = broke.length === 0 ? broke : cluster.broken(request, node);
        goodEnough = broke.every((text) => still.includes(text)) ? broke.length : 0;
      }
    }
  },
};

function placeOrReject(request: RequestView, cluster: ClusterView): Placed | Rejected | null {
  const node = cluster.best(request);
  if (node === null) {
    return cluster.willRelax(request) ? null : { type: "rejected", request, reason: "COULD_NOT_PLACE_ON_NODE" };
  }
  const conflicts =
    request.conflicts >= mostConflicts ? `other work took its place ${mostConflicts} times in a row` : null;
  const message = cluster.limit(request) ?? conflicts;
  if (message === null) return { type: "placed", request, node };
  return { type: "rejected", request, reason: "COULD_NOT_SCHEDULE_ON_NODE", message };
}
