import { parseWhere, satisfies } from "../../core/expressions/where.js";
import type { Policy, PolicyNode, Request, Resources } from "../../core/messages.generated.js";
import { proxyKeepsRulesOf } from "../../core/placement/scheduling-class.js";

/** Nodes whose loads differ by less than this are chosen among at random, so that proxies do not pile on one. */
const nearEqualLoad = 0.1;

/** A node as a proxy estimates it. */
export interface Estimate {
  readonly node: PolicyNode;
  readonly load: number;
  readonly waiting: number;
  /** The share granted since the policy was made. */
  added: number;
}

/** Whether a request needs nothing that only the allocators and the committer can see or keep to. */
export function isForProxy(request: Request, policy: Policy | null): boolean {
  return (
    request.execution === "OPPORTUNISTIC" &&
    request.count > 0 &&
    request.algorithm === "patient" &&
    request.gang === null &&
    proxyKeepsRulesOf(request) &&
    (request.timeLimitMs ?? 0) <= (policy?.maxTimeLimitMs ?? Number.POSITIVE_INFINITY)
  );
}

export function shareOf(size: Resources, node: PolicyNode): number {
  const part = (amount: number, whole: number): number => (amount === 0 ? 0 : amount / whole);
  return Math.max(
    part(size.cpuMilli, node.cpuMilli),
    part(size.memoryMiB, node.memoryMiB),
    part(size.gpuMilli, node.gpuMilli),
  );
}

/** The nodes that may run the request, in groups from the best locality to the worst that it allows. */
export function candidates(
  request: Request,
  estimates: readonly Estimate[],
  avoided: ReadonlySet<string>,
): Estimate[][] {
  const where = request.where === null ? null : parseWhere(request.where);
  const usable = estimates.filter(({ node }) => {
    if (avoided.has(node.name) || shareOf(request.size, node) > 1) return false;
    if (where === null) return true;
    const attributes = new Map(node.attributes.map(({ name, value }) => [name, value]));
    return satisfies(where, attributes.set("node", node.name).set("rack", node.rack));
  });
  const { prefer } = request;
  if (!prefer) return [usable];

  const nodes = new Set(prefer.nodes);
  const racks = new Set(prefer.racks);
  if (prefer.relax !== "NEVER") for (const { node } of estimates) if (nodes.has(node.name)) racks.add(node.rack);
  const named = usable.filter(({ node }) => nodes.has(node.name));
  const near = usable.filter(({ node }) => racks.has(node.rack));
  return prefer.relax === "ANY" ? [named, near, usable] : [named, near];
}

/** The least loaded node with room in its queue, in the first group that has one. `random` gives 0 to 1. */
export function choose(
  size: Resources,
  groups: readonly (readonly Estimate[])[],
  queueLimit: number,
  random: () => number,
): Estimate | null {
  for (const group of groups) {
    let best: Estimate | null = null;
    let bestLoad = Number.POSITIVE_INFINITY;
    for (const estimate of group) {
      const { node, load, waiting, added } = estimate;
      const share = shareOf(size, node);
      // How many containers of this size would wait there, this one included.
      const overflow = share === 0 ? 0 : Math.max(0, added + share - Math.max(0, 1 - load)) / share;
      if (overflow > 1e-6 && Math.round(waiting + overflow) > queueLimit) continue;
      const jittered = node.load + added + random() * nearEqualLoad;
      if (jittered < bestLoad) [best, bestLoad] = [estimate, jittered];
    }
    if (best) return best;
  }
  return null;
}
