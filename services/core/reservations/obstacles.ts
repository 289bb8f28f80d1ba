/** What keeps a request from starting, other than work that will end. */

import { add, lacking, nothing } from "../model/amounts.js";
import { gangOf, type LiveRequest } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Node } from "../model/nodes.js";
import { none, type State } from "../model/state.js";
import { checkLimits, checkSuitable } from "../placement/fit.js";
import { bindingLimit, limitPassed } from "../placement/rules/queue-limits.js";
import type { Misfit } from "../placement/rules/rule.js";
import { rangesOf } from "../usage/tags.js";
import { neverEnds } from "./outlook.js";
import { sizeOfTurn } from "./precedence.js";
import { RoomPlanner, wantedBy } from "./room-plan.js";

const mostNamed = 3;

/** The limit that its next container, or its gang, would pass. A queue's that is as large as the pool is none. */
export function limitInTheWay(state: State, request: LiveRequest): Misfit | null {
  const size = sizeOfTurn(request);
  const passesQueueLimit = !request.opportunistic && limitPassed(state, request, size) !== null;
  return passesQueueLimit ? bindingLimit(state, request, size) : checkLimits(state, request);
}

/** How many more containers, from one up to `most`, the request's queues and user may have. */
export function countWithinLimits(state: State, request: LiveRequest, most: number): number {
  let [low, high] = [1, most];
  while (low < high) {
    const count = Math.ceil((low + high) / 2);
    const size = nothing();
    add(size, request.size, count);
    if (bindingLimit(state, request, size) === null) low = count;
    else high = count - 1;
  }
  return low;
}

/** Null if the gang would fit its pool when empty, or if other work's tags or constraints have a say in that. */
export function whyGangNeverFits(state: State, request: LiveRequest): string | null {
  const members = gangOf(request);
  const ranges = members.flatMap(({ constraints }) => rangesOf(constraints));
  const isOwn = ({ counter }: (typeof ranges)[number]["targets"][number]): boolean =>
    counter.total === 0 && members.some(({ counters }) => counters.includes(counter));
  if (request.gang === null || request.opportunistic || !ranges.every(({ targets }) => targets.every(isOwn)))
    return null;
  const planner = plannerFor(state, request, () => false);
  if (planner.plan() !== null || planner.metGuard) return null;
  const gang = `its gang of ${members.reduce((sum, { spec }) => sum + spec.count, 0)}`;
  const scope = ranges.find(({ min }) => min > 0)?.scope.toLowerCase();
  return scope ? `no ${scope} could ever hold ${gang}` : `${gang} would not fit even the empty cluster`;
}

/** Null unless it would fit but for services, which have no end. */
export function whichServicesBlock(state: State, request: LiveRequest): string | null {
  if (request.opportunistic) return null;
  const nodes = [...request.pool.nodes];
  const suits = (node: Node): boolean => gangOf(request).some((member) => checkSuitable(state, member, node) === null);
  if (request.gang === null && nodes.some((node) => suits(node) && fitsBesideServices(request, node))) return null;
  if (request.gang !== null && plannerFor(state, request, neverEnds).plan() !== null) return null;
  const plan = plannerFor(state, request, () => false).plan();
  const byApplication = new Map(
    [...(plan?.openings.keys() ?? [])].flatMap(servicesOn).map((each) => [each.request.application, each.node]),
  );
  if (byApplication.size === 0) return null;
  const named = [...byApplication]
    .slice(0, mostNamed)
    .map(([{ id, user }, node]) => `${id} of ${user} on ${node.name}`);
  const more = byApplication.size > mostNamed ? ` and ${byApplication.size - mostNamed} more` : "";
  return byApplication.size === 1
    ? `the service ${named[0]} is in its way, and has no end`
    : `the services ${named.join(", ")}${more} are in its way, and have no end`;
}

function plannerFor(state: State, request: LiveRequest, stays: (container: Container) => boolean): RoomPlanner {
  const nowMs = state.clockMs;
  return new RoomPlanner(state, wantedBy(request, 1), { nowMs, hopedEndMs: nowMs, stays, promised: () => none });
}

function servicesOn(node: Node): Container[] {
  return [...node.containers].filter((container) => !container.opportunistic && neverEnds(container));
}

function fitsBesideServices({ size }: LiveRequest, node: Node): boolean {
  const used = nothing();
  for (const { request } of servicesOn(node)) add(used, request.size, 1);
  return lacking(node.capacity, used, size) === null;
}
