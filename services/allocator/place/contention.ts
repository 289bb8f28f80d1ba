import {
  type Amounts,
  add,
  amountOf,
  copyOf,
  dominantShare,
  empty,
  lacking,
  nothing,
  resourceNames,
  setAmount,
} from "../../core/amounts.js";
import type { NodeExpression } from "../../core/expressions/syntax.js";
import { checkQueueLimits, limitPassed } from "../../core/placement/fit.js";
import type { Application, LiveRequest } from "../../core/state.js";
import { ownNamespace, type Rule } from "../../core/usage/tags.js";
import type { Lane } from "../demand/backlog.js";
import { type Unit, wanted } from "../demand/units.js";
import type { Shapes } from "../node-index/node-index.js";
import type { Territory } from "../node-index/shard.js";
import { spread } from "../strategies/strategies.js";
import type { Workspace } from "../workspace.js";

/** To look past more nodes than this would cost more than to keep to the line. */
const mostNodesPassedOver = 1_024;

/** Whether the order of the line can matter in one pass. It goes by the log, so all allocators answer alike. */
export class Contention {
  readonly contended: boolean;
  readonly backlogHasRoom: boolean;
  /** Set while other allocators are placing too. */
  readonly territory: Territory | undefined;
  readonly #asked: Amounts = nothing();

  constructor({ state, demand, shapes, owns, territory }: Workspace) {
    const largest = nothing();
    let asker: Application | undefined;
    let rivals = false;
    let containers = 0;
    const choosy: Choosy[] = [];
    let othersWork = false;
    for (const unit of demand.awake) {
      const { members, application } = unit;
      for (const member of members) {
        const { request } = member;
        const count = request.opportunistic ? 0 : wanted(member);
        if (count === 0) continue;
        add(this.#asked, request.size, count);
        raise(largest, request.size);
        asker ??= application;
        rivals ||= application !== asker;
        othersWork ||= !owns(unit);
        containers += count;
        if (isChoosy(request)) choosy.push({ request, count });
      }
    }
    this.territory = othersWork && territory.isLargeIn(state) ? territory : undefined;
    // Free room lies in pieces, and up to one container's worth on each node may be of no use.
    const needed = copyOf(this.#asked);
    if (rivals) add(needed, largest, state.nodes.size);
    const lanes = [...demand.backlog.lanes].filter(({ shape }) => shape !== null && shapes.refresh(shape).size > 0);
    this.backlogHasRoom = lanes.length > 0;
    this.contended =
      lanes.some(isWithinLimits) ||
      lacking(state.total, state.root.used, needed) !== null ||
      (rivals && !haveAmpleNodes(shapes, choosy, containers, largest));
  }

  /** Whether every allocator places this unit, a container at a turn. */
  isShared({ request, members }: Unit): boolean {
    if (this.contended || request.opportunistic || members.some((member) => member.request.wait !== null)) return true;
    return limitPassed(request, this.#asked) !== null;
  }
}

/** The units of a lane have the same size and limits. */
function isWithinLimits({ units: [unit] }: Lane): boolean {
  return unit !== undefined && checkQueueLimits(unit.request, unit.request.size) === null;
}

/** Room that is ample in total can still be scarce on the nodes that such a request accepts. */
function isChoosy({ where, spec, rules, counters }: LiveRequest): boolean {
  return where !== null || spec.prefer !== null || rules.length + counters.length > 0;
}

interface Choosy {
  readonly request: LiveRequest;
  readonly count: number;
}

/** Whether each would still find nodes if all the `containers` that are asked for went first, and to its nodes. */
function haveAmpleNodes(shapes: Shapes, choosy: readonly Choosy[], containers: number, largest: Amounts): boolean {
  const byWhere = new Map<string | undefined, { where: NodeExpression | null; passedOver: number }>();
  for (const { request, count } of choosy) {
    if (!concernsOnlyItself(request)) return false;
    const { where, rules, counters, application } = request;
    // Each container of its own application can rule out a node.
    const own = rules.length + counters.length > 0 ? application.live + count : 0;
    if (own > mostNodesPassedOver) return false;
    byWhere.set(where?.text, { where, passedOver: Math.max(own, byWhere.get(where?.text)?.passedOver ?? 0) });
  }
  return [...byWhere.values()].every(({ where, passedOver }) => {
    const emptiestFirst = shapes.find({ size: empty, where, racks: null, needs: "size", strategy: spread, seed: 0 });
    let [seen, room] = [0, 0];
    shapes.refresh(emptiestFirst).walk(({ capacity, used }) => {
      const free = copyOf(capacity);
      add(free, used, -1);
      const holds = Math.floor(1 / dominantShare(largest, free));
      if (++seen > passedOver) room += holds;
      return holds < 1 || room >= containers;
    });
    return room >= containers;
  });
}

/** Whether other applications can be in its way only by taking room, and it in theirs. */
function concernsOnlyItself({ spec, rules, counters, application }: LiveRequest): boolean {
  const keepsOwnApart = (rule: Rule): boolean =>
    rule.type === "range" &&
    rule.scope === "NODE" &&
    rule.min === 0 &&
    rule.targets.every(({ counter }) => counter.namespace === ownNamespace(application));
  return (
    spec.prefer === null &&
    rules.every(keepsOwnApart) &&
    counters.every(({ readers }) => readers.size === 1 && readers.has(application))
  );
}

function raise(largest: Amounts, size: Amounts): void {
  if (lacking(largest, empty, size) === null) return;
  for (const resource of resourceNames(size)) {
    setAmount(largest, resource, Math.max(amountOf(largest, resource), amountOf(size, resource)));
  }
}
