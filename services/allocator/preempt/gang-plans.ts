/** With an affinity, a gang's first member settles where the rest must go. So each rack, or node, is tried in turn. */

import { type Amounts, add, lacking, nothing, sumOf, tolerance } from "../../core/model/amounts.js";
import type { LiveRequest } from "../../core/model/applications.js";
import type { Node, Rack } from "../../core/model/nodes.js";
import { queueAccountOf } from "../../core/queues/accounts.js";
import { rangesOf, type TagCounter } from "../../core/usage/tags.js";
import type { Claimant, FoundPlan, VictimSearch } from "./victim-search.js";

/** The search ends when it has found this many racks or nodes that would do, and takes the cheapest. */
const placesCompared = 8;

export function planGang(search: VictimSearch, claimant: Claimant, nodes: readonly Node[]): FoundPlan | null {
  const requests = [...new Set(claimant.containers)];
  for (const scope of ["NODE", "RACK"] as const) {
    const together = keptTogether(requests, scope);
    if (together.size === 0) continue;
    const size = sumOf(claimant.containers.flatMap((request) => (together.has(request) ? [request.size] : [])));
    let best: FoundPlan | null = null;
    let found = 0;
    for (const place of scope === "NODE" ? nodes.map((node) => [node]) : byRack(nodes)) {
      if (lacking(sumOf(place.map(({ capacity }) => capacity)), notLent(place, claimant), size) !== null) continue;
      const plan = search.plan(claimant, (request) => (together.has(request) ? place : nodes));
      if (plan === null) continue;
      if (best === null || plan.cost < best.cost - tolerance) best = plan;
      if (++found === placesCompared) break;
    }
    if (best !== null) return best;
  }
  // Where containers outside the gang carry the tag, its members can each join another of those.
  return search.plan(claimant, () => nodes);
}

/** The requests with an affinity in this scope, and those that they seek. */
function keptTogether(requests: readonly LiveRequest[], scope: "NODE" | "RACK"): Set<LiveRequest> {
  const soughtBy = ({ constraints }: LiveRequest): TagCounter[] =>
    rangesOf(constraints).flatMap((range) =>
      range.min > 0 && range.scope === scope ? range.targets.map(({ counter }) => counter) : [],
    );
  const sought = new Set(requests.flatMap(soughtBy));
  return new Set(
    requests.filter((request) => soughtBy(request).length > 0 || request.counters.some((own) => sought.has(own))),
  );
}

function byRack(nodes: readonly Node[]): Node[][] {
  const racks = new Map<Rack, Node[]>();
  for (const node of nodes) racks.get(node.rack)?.push(node) ?? racks.set(node.rack, [node]);
  return [...racks.values()];
}

/** What would stay on the nodes if all the lenders' work ended. */
function notLent(nodes: readonly Node[], { lenders }: Claimant): Amounts {
  const staying = nothing();
  for (const { used, containers } of nodes) {
    add(staying, used, 1);
    for (const { request, opportunistic } of containers) {
      if (!opportunistic && lenders.has(queueAccountOf(request))) add(staying, request.size, -1);
    }
  }
  return staying;
}
