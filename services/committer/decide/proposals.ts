import { limits } from "../../core/limits.js";
import type {
  Placement,
  Preemption,
  Promotion,
  Proposal,
  Refusal,
  RefusalReason,
  Rejection,
} from "../../core/messages.generated.js";
import { firstOfGang, type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import type { Spot } from "../../core/model/kept-room.js";
import type { State } from "../../core/model/state.js";
import { checkPromotion } from "../../core/placement/fit.js";
import { takenFrom } from "../../core/placement/held-room.js";
import { checkPreemption, type Plan, tryPlan, withPreemptionsDone } from "../../core/placement/preemption.js";
import { roomBytes, victimsBytes } from "../../core/placement/proposal-size.js";
import { addTo } from "../../core/usage/tags.js";
import { idProblem } from "../../core/validation/index.js";
import { type Context, clip } from "./context.js";
import { decidePlacements, findRequest, guaranteedSpots, isOneUnit, type Refuse } from "./placements.js";
import { reject } from "./rejections.js";
import { decideReservation } from "./reservations.js";

/** After so many refusals a rejection stands, or a busy cluster would keep a strict request waiting for ever. */
const mostStaleRejections = 3;
const mostRefusalsLogged = 1_000;
const mostAlgorithms = 1_000;
const mostAllocatorsRemembered = 10_000;

/** A proposal is committed in part: each of its parts is a decision of its own. */
export function decideProposal(context: Context, proposal: Proposal): void {
  const { state, lastProposals } = context;
  const { allocator, number } = proposal;
  if (number <= (lastProposals.get(allocator) ?? 0)) return;
  if (lastProposals.size >= mostAllocatorsRemembered) lastProposals.clear();
  lastProposals.set(allocator, number);

  const refusals = new Map<string, Refusal>();
  const refuse: Refuse = (about, part, reason, count) => {
    const [application, request] = [clip(about.application, limits.idLength), clip(about.request, limits.idLength)];
    const key = `${application} ${request} ${part} ${reason}`;
    const before = refusals.get(key)?.count;
    if (before === undefined && refusals.size >= mostRefusalsLogged) return;
    refusals.set(key, { application, request, part, reason, count: (before ?? 0) + count });
  };
  // Asked first, because the proposal's own grants count as freeing the room that was held for them.
  const roomFreed = state.roomFreedRevision > proposal.revision;
  decidePlacements(context, proposal.placements, refuse);
  for (const promotion of proposal.promotions) decidePromotion(context, promotion, refuse);
  if (proposal.preemptions.length > 0) decidePreemptions(context, proposal.preemptions, refuse);
  for (const reservation of proposal.reservations) decideReservation(context, reservation, refuse);
  for (const rejection of proposal.rejections) decideRejection(context, rejection, roomFreed, refuse);
  for (const wait of proposal.waits) {
    if (!findRequest(state, wait)?.open) continue;
    const [cause, message] = [clip(wait.cause, limits.idLength), clip(wait.message, limits.messageLength)];
    context.emit({ type: "RequestWaits", wait: { ...wait, cause, message } });
    context.draft.boundary();
  }
  const names = proposal.algorithms.filter((name) => !state.algorithms.has(name) && idProblem(name) === null);
  if (names.length > 0 && state.algorithms.size + names.length <= mostAlgorithms) {
    context.emit({ type: "AlgorithmsOffered", names });
  }
  context.draft.boundary();
  context.emit({ type: "ProposalAnswered", allocator, number, refusals: [...refusals.values()] });
}

function decidePromotion(context: Context, { container: id, gpus }: Promotion, refuse: Refuse): void {
  const container = context.state.containers.get(id);
  if (container === undefined) return;
  const { request, node } = container;
  const misfit = checkPromotion(context.state, container, gpus, takenFrom(node, request, null));
  if (misfit === null) context.emit({ type: "ContainerPromoted", container: id, gpus });
  else refuse({ application: request.application.id, request: request.spec.id }, "PROMOTION", misfit.reason, 1);
  context.draft.boundary();
}

function decidePreemptions(context: Context, preemptions: readonly Preemption[], refuse: Refuse): void {
  const { state, settings } = context;
  const accepted = withPreemptionsDone(state, (trial) => {
    const taken = new Set<number>();
    const added = new Map<LiveRequest, number>();
    const judge = ({ room, victims: ids }: Preemption): RefusalReason | null => {
      const spots = unitOf(state, room);
      if (spots === null) return "NO_DEMAND";
      const request = firstOfGang(spots[0].request);
      const wanted = request.gang === null ? request.open : 1;
      if (preemptionsFor(request).length + (added.get(request) ?? 0) >= wanted) return "NO_DEMAND";
      const victims = [...new Set(ids)].flatMap((id) => (taken.has(id) ? [] : (state.containers.get(id) ?? [])));
      if (victims.length < ids.length) return "BAD_VICTIM";
      const plan: Plan = { spots, victims };
      const misfit = checkPreemption(state, request, plan);
      if (misfit !== null) return misfit.reason;
      tryPlan(trial, plan);
      addTo(added, request, 1);
      for (const id of ids) taken.add(id);
      return null;
    };
    return preemptions.filter((preemption) => {
      const reason = judge(preemption);
      if (reason !== null && preemption.room[0]) refuse(preemption.room[0], "PREEMPTION", reason, 1);
      return reason === null;
    });
  });
  for (const { room, victims } of accepted) {
    const warningMs = settings.preemptionWarningMs;
    context.draft.makeRoom(roomBytes(room) + victimsBytes(victims));
    context.emit({ type: "PreemptionWarned", preemption: state.nextOrdinal, room, victims, warningMs });
    context.draft.boundary();
  }
}

/** The spots, if they are for one open, guaranteed container or gang. */
function unitOf(state: State, room: readonly Placement[]): [Spot, ...Spot[]] | null {
  const spots = guaranteedSpots(state, room);
  return isOneUnit(spots) ? (spots as [Spot]) : null;
}

function decideRejection(context: Context, rejection: Rejection, roomFreed: boolean, refuse: Refuse): void {
  const { state } = context;
  const request = findRequest(state, rejection);
  if (request === undefined || request.open === 0 || rejection.open < 1) {
    refuse(rejection, "REJECTION", "NO_DEMAND", 1);
    return;
  }
  const stale = request.open !== rejection.open || roomFreed;
  if (stale && request.staleRejections < mostStaleRejections) {
    refuse(rejection, "REJECTION", "STALE", rejection.open);
    return;
  }
  reject(context, request, rejection);
}
