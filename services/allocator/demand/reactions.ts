/**
 * Keeps an allocator's parts up to date as the log moves on. It tells the index which nodes have changed and the
 * backlog whose share has, settles tentative placements, and wakes the units that a change may help.
 */

import { applicationOf } from "../../core/evolve/applications.js";
import type { Effects } from "../../core/evolve/effects.js";
import { nodeOf } from "../../core/evolve/nodes.js";
import type { Event, ProposalAnswered } from "../../core/messages.generated.js";
import type { LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { Spot } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import type { TentativePlacement } from "../place/in-flight.js";
import type { Workspace } from "../workspace.js";
import { keysRaisedByEnd, keysRaisedByPlacement } from "./wake-keys.js";

export class Reactions {
  readonly #workspace: Workspace;
  readonly #allocatorName: string;
  readonly #preemptionMayHelp: () => void;
  /** Whether the grants since the last answer have left a request with more in flight than open. */
  #surplusInFlight = false;

  constructor(workspace: Workspace, allocatorName: string, preemptionMayHelp: () => void) {
    this.#workspace = workspace;
    this.#allocatorName = allocatorName;
    this.#preemptionMayHelp = preemptionMayHelp;
    for (const { spots } of workspace.state.preemptions.values()) for (const { node } of spots) this.#nodeChanged(node);
  }

  /** The cluster's size or the queues have changed, and with them every share. */
  sharesChanged(): void {
    const { demand } = this.#workspace;
    demand.wake("nodes");
    demand.backlog.touchAll();
    this.#preemptionMayHelp();
  }

  /** To be called after `evolve`, for what `effects` does not hear of. */
  afterEvent(event: Event): void {
    const { state, demand, nodeIndex, inFlight, ownership } = this.#workspace;
    switch (event.type) {
      case "ProposalAnswered":
        this.#answered(event);
        break;
      case "ContainersGranted": {
        const member = demand.memberOf(this.#requestOf(event) as LiveRequest);
        if (member === undefined) break;
        member.conflicts = 0;
        this.#surplusInFlight ||= member.pending > member.request.open;
        // A tag can be read from any pool.
        for (const key of keysRaisedByPlacement(member.request)) demand.wake(key);
        if (ownership.standsByIn(member.request.pool)) break;
        demand.wake("order");
        this.#preemptionMayHelp();
        break;
      }
      case "RequestWaits": {
        const member = demand.memberOf(this.#requestOf(event.wait) as LiveRequest);
        if (member === undefined) break;
        ownership.memberChanged(member);
        ownership.assign(member.unit);
        break;
      }
      case "ApplicationUpdated":
        demand.backlog.touch(applicationOf(state, event.application));
        this.#preemptionMayHelp();
        break;
      case "RequestUpdated": {
        const request = this.#requestOf(event) as LiveRequest;
        demand.requestUpdated(request);
        // Another time limit changes when reserved room comes free, and so what may backfill it.
        if (state.reservations.size > 0 && request.containers.size > 0) demand.wakeAll();
        break;
      }
      case "AvoidanceChanged":
        for (const request of applicationOf(state, event.application).waiting) demand.requestChanged(request);
        break;
      case "NodeJoined":
      case "NodeChanged":
      case "NodeLost":
      case "NodeDrained":
      case "NodeUndrained": {
        const node = state.nodes.get(event.node);
        if (node !== undefined) nodeIndex.touch(node);
        demand.wake("nodes");
        break;
      }
      case "NodeSetAside":
      case "NodeReinstated":
        nodeIndex.touch(nodeOf(state, event.node));
        demand.wake("nodes");
        // The user's requests may now have another node filter, and so belong in other buckets.
        for (const { user, waiting } of state.applications.values()) {
          if (user === event.user) for (const request of waiting) demand.requestChanged(request);
        }
        break;
      case "GenerationStarted":
      case "QueueLimitSet":
        nodeIndex.touchAll();
        break;
      case "QueuesApplied":
        demand.wakeAll();
        break;
      case "EpochStarted":
        // A new leader has not seen the proposals in flight.
        inFlight.releaseAll();
        demand.wakeAll();
        break;
      // These change nothing that a waiting unit depends on, or `effects` has heard of it.
      case "InputsAdopted":
      case "ApplicationRedacted":
      case "BatchRedacted":
      case "AccessRecorded":
      case "TokensRevoked":
      case "ClusterKeyTrusted":
      case "NodeKeyAccepted":
      case "NodeRevoked":
      case "TeamSet":
      case "TeamRemoved":
      case "AlgorithmsOffered":
      case "ExpiryPaused":
      case "ExpiryResumed":
      case "NodeForgotten":
      case "DrainExpired":
      case "LocalReportsSettled":
      case "NodeSilent":
      case "NodeHeard":
      case "LostContainerReported":
      case "GraceSkipped":
      case "SurplusStopped":
      case "ApplicationOpened":
      case "AttemptStarted":
      case "CallAccepted":
      case "CallRefused":
      case "NoticesAcknowledged":
      case "ApplicationStopped":
      case "ApplicationFinished":
      case "IdBlocked":
      case "JobFailed":
      case "JobDeferred":
      case "JobBegan":
      case "ScheduleFired":
      case "JobHeld":
      case "IndexesDropped":
      case "RollStarted":
      case "ReplacementAsked":
      case "CopyReplaced":
      case "MoveAbandoned":
      case "RollEnded":
      case "RequestReleased":
      case "RequestSkipped":
      case "AdminCallAnswered":
      case "CallHeld":
      case "CallReleased":
      case "TombstonesForgotten":
      case "RequestsAdded":
      case "RequestAdjusted":
      case "RequestsForgotten":
      case "RetryScheduled":
      case "RetryDeclined":
      case "GangBroken":
      case "RequestRetried":
      case "GangRetried":
      case "RequestRejected":
      case "GangFormed":
      case "ContainerLaunched":
      case "ContainerStarted":
      case "ContainerHealthy":
      case "ContainerPulling":
      case "ImagePinned":
      case "ContainerSignalled":
      case "ContainersStopped":
      case "ContainerEnded":
      case "PromotionAsked":
      case "ContainerPromoted":
      case "ContainerDemoted":
      case "ReservationChanged":
      case "RoomReserved":
      case "PreemptionWarned":
      case "PreemptionLapsed":
      case "VictimsSettled":
        break;
      default:
        event satisfies never;
    }
  }

  /** Some of a tentative placement has been given back. */
  released({ member }: TentativePlacement): void {
    if (member.unit.promotion === null) this.#workspace.demand.requestChanged(member.request);
    this.#roomFreed(member.request);
  }

  #answered({ allocator, number, refusals }: ProposalAnswered): void {
    const { demand, inFlight } = this.#workspace;
    for (const refusal of refusals) {
      const request = this.#requestOf(refusal);
      const member = request && demand.memberOf(request);
      if (member === undefined) continue;
      demand.requestChanged(member.request);
      if (refusal.part === "PLACEMENT") member.conflicts++;
    }
    if (allocator === this.#allocatorName) inFlight.answered(number);
    else if (this.#surplusInFlight) inFlight.releaseSurplus();
    this.#surplusInFlight = false;
  }

  #requestOf({ application, request }: { application: string; request: string }): LiveRequest | undefined {
    return this.#workspace.state.applications.get(application)?.requests.get(request);
  }

  /** Wakes what a container of this request may have stood in the way of, other than by its room on a node. */
  #roomFreed(request: LiveRequest): void {
    const { demand, ownership } = this.#workspace;
    if (ownership.standsByIn(request.pool)) {
      for (const counter of request.counters) demand.wake(counter);
      return;
    }
    // Its queue may now have room within its guarantee for a unit that sleeps in the backlog.
    if (demand.backlog.size > 0) this.#preemptionMayHelp();
    if (demand.hasSleepers) for (const key of keysRaisedByEnd(request)) demand.wake(key);
  }

  #nodeChanged(node: Node): void {
    const { nodeIndex, freedFor } = this.#workspace;
    nodeIndex.touch(node);
    for (const { request } of node.preemptions)
      freedFor.set(request, (freedFor.get(request) ?? new Set<Node>()).add(node));
  }

  /** A container or a tentative placement has come or gone there. */
  useChanged({ node, request }: Spot): void {
    this.#nodeChanged(node);
    if (!this.#workspace.ownership.standsByIn(request.pool)) this.#workspace.demand.backlog.touch(request.application);
  }

  #containerChanged(container: Container): void {
    this.useChanged(container);
    this.#workspace.demand.containerChanged(container);
  }

  /** To be given to `evolve`. */
  readonly effects: Effects = {
    granted: (container) => this.useChanged(container),
    held: (node) => this.#nodeChanged(node),
    changed: (container) => {
      this.#containerChanged(container);
      if (container.opportunistic) this.#roomFreed(container.request);
    },
    ended: (container) => {
      this.#workspace.runTimes.ended(container, this.#workspace.state.clockMs);
      this.#containerChanged(container);
      this.#roomFreed(container.request);
      // It may ask for room again, which every allocator must know.
      if (container.request.spec.maxRunning !== null) this.#workspace.demand.requestChanged(container.request);
      for (const { request } of container.node.preemptions) this.#workspace.demand.requestChanged(request);
    },
    demand: (request) => {
      this.#workspace.demand.requestChanged(request);
      if (!this.#workspace.ownership.standsByIn(request.pool)) this.#workspace.demand.wake("order");
    },
  };
}
