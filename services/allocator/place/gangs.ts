/**
 * Places a gang whole or not at all. Each try is greedy, so a failed one is followed by others that differ: packed
 * instead of spread, or started on another node or rack.
 */

import { gangOf, preemptionsFor } from "../../core/model/applications.js";
import type { Spot } from "../../core/model/kept-room.js";
import type { Node, Rack } from "../../core/model/nodes.js";
import { checkPlacement } from "../../core/placement/fit.js";
import { takenFrom } from "../../core/placement/held-room.js";
import { rangesOf } from "../../core/usage/tags.js";
import { type Member, type Unit, wanted } from "../demand/units.js";
import type { SearchOptions } from "../node-index/node-search.js";
import { pack } from "../strategies/strategies.js";
import type { Workspace } from "../workspace.js";
import type { Attempt, Move } from "./attempt.js";
import { GangRoom } from "./gang-room.js";
import type { TentativePlacement } from "./in-flight.js";

/** No further start is tried once the failed tries of one turn have placed this many members. */
const mostMembersTried = 2_000;

export type Variation = Pick<SearchOptions, "strategy" | "skips">;

export interface GangTry {
  /** Null if it failed, and all that it placed has been taken back. */
  readonly placements: readonly TentativePlacement[] | null;
  readonly spots: readonly Spot[];
  /** What ended it. */
  readonly last: Move;
}

const notTried: GangTry = { placements: null, spots: [], last: { type: "over" } };

/** Of the gangs that wait after a costly try. */
const rooms = new WeakMap<Unit, GangRoom>();

export function placeGang(
  workspace: Workspace,
  unit: Unit,
  first: Attempt,
  again: (variation: Variation) => Attempt | null,
): GangTry {
  if (rooms.get(unit)?.mayFit === false) return notTried;
  const [held] = preemptionsFor(unit.request);
  const freed = held && tryGang(workspace, unit, replay(workspace, unit, held.spots));
  if (freed?.placements) return freed;
  const vary = (variation: Variation): GangTry => tryGang(workspace, unit, again(variation));

  const plain = tryGang(workspace, unit, first);
  if (!isWorthVarying(unit, plain)) return plain;
  const room = plain.spots.length > 0 ? roomFor(workspace, unit) : null;
  if (room?.mayFit === false) return plain;
  // Spreading members of several sizes can leave no node with room for the last.
  const packed = unit.members.length > 1 ? vary({ strategy: pack }) : plain;
  if (!isWorthVarying(unit, packed)) return packed;
  return startElsewhere(unit, plain, room, vary);
}

/** Null if the gang must be tried even without room: it needs none, or its algorithm may have more to say. */
function roomFor({ state, nodeIndex }: Workspace, unit: Unit): GangRoom | null {
  const requests = gangOf(unit.request);
  const waitsForRoom = requests.every(
    ({ opportunistic, spec }) => !opportunistic && (spec.algorithm === "patient" || spec.algorithm === "soft"),
  );
  if (waitsForRoom && !rooms.has(unit)) rooms.set(unit, new GangRoom(state, nodeIndex, requests));
  return rooms.get(unit) ?? null;
}

/** With an affinity the first member settles where the rest must go, and that node or rack may be too small. */
function startElsewhere(
  unit: Unit,
  plain: GangTry,
  room: GangRoom | null,
  vary: (variation: Variation) => GangTry,
): GangTry {
  const affinities = unit.members.flatMap(({ request }) => rangesOf(request.constraints)).filter(({ min }) => min > 0);
  if (affinities.length === 0) return plain;
  const byNode = affinities.some(({ scope }) => scope === "NODE");
  const placeOf = (node: Node): Node | Rack => (byNode ? node : node.rack);
  const failed = new Set<Node | Rack>();
  const { request: starter } = unit.members[0] as Member;
  const skips = (node: Node): boolean =>
    unit.members.every(({ pending }) => pending === 0) &&
    (failed.has(placeOf(node)) || room?.mayStart(starter, node) === false);
  for (let tried = plain, members = 0; members < mostMembersTried; members += tried.spots.length) {
    const start = tried.spots[0]?.node;
    if (start === undefined || failed.has(placeOf(start))) break;
    failed.add(placeOf(start));
    tried = vary({ skips });
    if (!isWorthVarying(unit, tried)) return tried;
  }
  return plain;
}

/** Other nodes do not lift a limit or mend a plug-in. */
function isWorthVarying({ fault }: Unit, { placements, last }: GangTry): boolean {
  const limited = last.type === "limited" || (last.type === "rejected" && last.reason === "COULD_NOT_SCHEDULE_ON_NODE");
  return placements === null && fault === null && !limited;
}

function tryGang({ inFlight }: Workspace, unit: Unit, moves: Pick<Attempt, "next"> | null): GangTry {
  if (moves === null) return notTried;
  const taken = new Map(unit.members.map((member) => [member, inFlight.open(member)]));
  const spots: Spot[] = [];
  let last = moves.next();
  for (; last.type === "placed"; last = moves.next()) {
    inFlight.add(taken.get(last.member) as TentativePlacement, last.spot);
    spots.push(last.spot);
  }
  const whole = unit.members.every((member) => wanted(member) === 0) && unit.fault === null;
  if (!whole) for (const placement of taken.values()) inFlight.undo(placement);
  return { placements: whole ? [...taken.values()] : null, spots, last };
}

/** The spots that a preemption has freed for the gang, as far as they are free by now. */
function replay({ state }: Workspace, { members }: Unit, spots: readonly Spot[]): Pick<Attempt, "next"> {
  const left = [...spots].reverse();
  const byRequest = new Map(members.map((member) => [member.request, member]));
  return {
    next: (): Move => {
      const spot = left.pop();
      const member = spot && byRequest.get(spot.request);
      if (!spot || !member || checkPlacement(state, spot, takenFrom(spot.node, spot.request, null))) {
        return { type: "over" };
      }
      return { type: "placed", member, spot };
    },
  };
}
