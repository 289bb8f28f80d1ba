import { spotsOf } from "../../core/evolve/preemptions.js";
import { limits } from "../../core/limits.js";
import type { Placement, ProposalPart, RefusalReason } from "../../core/messages.generated.js";
import { firstOfGang, type Gang, gangOf, type LiveRequest } from "../../core/model/applications.js";
import { hashText } from "../../core/model/ids.js";
import type { Spot } from "../../core/model/kept-room.js";
import { none, type State } from "../../core/model/state.js";
import { isSoft } from "../../core/placement/constraints.js";
import { brokenBy, checkPlacement } from "../../core/placement/fit.js";
import { reservedOn, takenFrom } from "../../core/placement/held-room.js";
import { roomBytes } from "../../core/placement/proposal-size.js";
import { addTo } from "../../core/usage/tags.js";
import { type Trial, withTrial } from "../../core/usage/trial.js";
import { type Context, clip } from "./context.js";
import { reject } from "./rejections.js";

/** How a proposal's placements are checked: each against the state as it is now, never against a version. */

export type Refuse = (
  about: { readonly application: string; readonly request: string },
  part: ProposalPart,
  reason: RefusalReason,
  count: number,
) => void;

interface Accepted extends Spot {
  readonly broke: readonly string[];
}

/** Below the range from which Linux gives out ports by itself. */
const gangPorts = { first: 20_000, count: 10_000 };
/** Keeps a gang's events, which cannot be split, within one batch. */
const brokeBytesPerGang = 12_000;
/** What a grant adds to its placement, with an id and an index. */
const grantBytes = 16;

export function decidePlacements(context: Context, placements: readonly Placement[], refuse: Refuse): void {
  for (let next = 0; next < placements.length; ) {
    const first = placements[next] as Placement;
    const request = findRequest(context.state, first);
    const start = next++;
    if (request?.gang) {
      while (findRequest(context.state, placements[next])?.gang === request.gang) next++;
      decideGang(context, request.gang, placements.slice(start, next), refuse);
    } else if (request === undefined || first.nodes.length > limits.gangMembers) {
      refuse(first, "PLACEMENT", request ? "MALFORMED" : "NO_DEMAND", first.nodes.length);
    } else {
      const accepted = withTrial(context.state, (trial) =>
        tryPlacement(context.state, trial, request, first, (reason) => refuse(first, "PLACEMENT", reason, 1)),
      );
      for (const run of runsOf(accepted)) {
        grant(context, run, run[0].broke);
        context.draft.boundary();
      }
    }
  }
}

export function findRequest(
  state: State,
  about: { application: string; request: string } | undefined,
): LiveRequest | undefined {
  return about && state.applications.get(about.application)?.requests.get(about.request);
}

/** None, unless every node is known and every request is a guaranteed one. */
export function guaranteedSpots(state: State, room: readonly Placement[]): Spot[] {
  const known = (placement: Placement): boolean =>
    findRequest(state, placement)?.opportunistic === false && placement.nodes.every((name) => state.nodes.has(name));
  return room.every(known) ? spotsOf(state, room) : [];
}

/** Whether these are all the open containers of one gang, or else one container of one request. */
export function isOneUnit(spots: readonly Spot[]): boolean {
  const first = spots[0]?.request;
  if (first === undefined || first.gang === null) return spots.length === 1 && (first?.open ?? 0) > 0;
  const counts = new Map<LiveRequest, number>();
  for (const { request } of spots) addTo(counts, request, 1);
  const members = gangOf(first);
  return (
    counts.size === members.length &&
    members.every((member) => member.open === member.spec.count && counts.get(member) === member.open)
  );
}

function decideGang(context: Context, gang: Gang, placements: readonly Placement[], refuse: Refuse): void {
  const { state } = context;
  let refusal: RefusalReason | null = null;
  const noteRefusal = (reason: RefusalReason): void => {
    refusal ??= reason;
  };
  const accepted = withTrial(state, (trial) =>
    placements.flatMap((placement) =>
      tryPlacement(state, trial, findRequest(state, placement) as LiveRequest, placement, noteRefusal),
    ),
  );
  if (refusal !== null || !isOneUnit(accepted)) {
    for (const placement of placements) refuse(placement, "PLACEMENT", refusal ?? "MALFORMED", placement.nodes.length);
    return;
  }
  const hostsBytes = accepted.reduce((sum, { node }) => sum + node.spec.host.length + 1, -1);
  if (hostsBytes > limits.gangHostsBytes) {
    for (const placement of placements) refuse(placement, "PLACEMENT", "NO_DEMAND", placement.nodes.length);
    const message = `its members' host names take ${hostsBytes} bytes, and the limit is ${limits.gangHostsBytes}`;
    const { request } = accepted[0] as Spot;
    reject(context, request, { open: request.open, reason: "COULD_NOT_SCHEDULE_ON_NODE", message });
    return;
  }
  context.draft.makeRoom(roomBytes(placements) + grantBytes * accepted.length + brokeBytesPerGang);
  let brokeBytes = 0;
  const byRequest = new Map<LiveRequest, Accepted[]>(gang.requests.map((request) => [request, []]));
  for (const spot of accepted) byRequest.get(spot.request)?.push(spot);
  for (const request of gang.requests) {
    const members = byRequest.get(request) as [Accepted];
    const broke = isSoft(request) ? [...new Set(members.flatMap((spot) => spot.broke))] : none;
    brokeBytes += Buffer.byteLength(broke.join());
    grant(context, members, brokeBytes <= brokeBytesPerGang ? broke : broke.slice(0, 1).fill("…"));
  }
  const { application, spec } = firstOfGang((accepted[0] as Spot).request);
  const port = gangPorts.first + (hashText(application.id, state.nextContainer) % gangPorts.count);
  context.emit({ type: "GangFormed", application: application.id, request: spec.id, port });
  context.draft.boundary();
}

/** The spots that stand. Each is placed in the trial, so that the next is checked with it there. */
function tryPlacement(
  state: State,
  trial: Trial,
  request: LiveRequest,
  placement: Placement,
  refuse: (reason: RefusalReason) => void,
): Accepted[] {
  const accepted: Accepted[] = [];
  const soft = isSoft(request);
  const judge = (name: string, i: number): RefusalReason | null => {
    const node = state.nodes.get(name);
    if (node === undefined) return "NODE_UNAVAILABLE";
    const gpus = request.size.gpuMilli > 0 ? (placement.gpus[i] ?? none) : none;
    const spot = {
      request,
      node,
      gpus,
      broke: soft
        ? brokenBy(request, node)
            .slice(0, 8)
            .map((text) => clip(text, 120))
        : none,
    };
    const kept = placement.overtakes ? null : reservedOn(state, node, request);
    const misfit = checkPlacement(state, spot, takenFrom(node, request, kept));
    if (misfit !== null) return misfit.reason;
    trial.place(spot, request.opportunistic);
    accepted.push(spot);
    return null;
  };
  placement.nodes.forEach((name, i) => {
    const reason = accepted.length === request.open ? "NO_DEMAND" : judge(name, i);
    if (reason !== null) refuse(reason);
  });
  return accepted;
}

/** Neighbours that broke the same share one event. */
function runsOf(accepted: readonly Accepted[]): [Accepted, ...Accepted[]][] {
  const runs: [Accepted, ...Accepted[]][] = [];
  for (const spot of accepted) {
    const run = runs.at(-1);
    if (run && (run[0].broke === spot.broke || run[0].broke.join() === spot.broke.join())) run.push(spot);
    else runs.push([spot]);
  }
  return runs;
}

function grant(context: Context, spots: readonly [Spot, ...Spot[]], broke: readonly string[]): void {
  const { request } = spots[0];
  const reopened = request.reopened?.values();
  let id = context.state.nextContainer;
  let fresh = request.nextIndex;
  context.emit({
    type: "ContainersGranted",
    application: request.application.id,
    request: request.spec.id,
    containers: spots.map(({ node, gpus }) => ({
      id: id++,
      index: reopened?.next().value ?? fresh++,
      node: node.name,
      gpus,
    })),
    broke,
    proxy: null,
  });
}
