import type { Event } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import type { TermWriter } from "./terms.js";

/**
 * Notes the applications and nodes that an event names, so that their history shows it. Call it before the event is
 * applied, which may remove them. Those of the containers that it changes are noted as `evolve` reports each.
 */
export function touchSubjects(state: State, event: Event, terms: TermWriter): void {
  switch (event.type) {
    case "ApplicationFinished":
    case "ApplicationRedacted":
    case "ApplicationStopped":
    case "AttemptStarted":
    case "AvoidanceChanged":
    case "CallAccepted":
    case "CallRefused":
    case "ContainersGranted":
    case "GangBroken":
    case "GangFormed":
    case "GangRetried":
    case "GraceSkipped":
    case "IdBlocked":
    case "ApplicationUpdated":
    case "JobHeld":
    case "RequestUpdated":
    case "IndexesDropped":
    case "RollStarted":
    case "ReplacementAsked":
    case "CopyReplaced":
    case "MoveAbandoned":
    case "RollEnded":
    case "ImagePinned":
    case "JobBegan":
    case "JobDeferred":
    case "JobFailed":
    case "NoticesAcknowledged":
    case "RequestAdjusted":
    case "RequestRejected":
    case "RequestReleased":
    case "RequestRetried":
    case "RequestSkipped":
    case "RequestsAdded":
    case "RequestsForgotten":
    case "RetryDeclined":
    case "RetryScheduled":
    case "ScheduleFired":
      touchApplication(state, event.application, terms);
      break;
    case "DrainExpired":
    case "LocalReportsSettled":
    case "NodeChanged":
    case "NodeDrained":
    case "NodeForgotten":
    case "NodeHeard":
    case "NodeLost":
    case "NodeKeyAccepted":
    case "NodeRevoked":
    case "NodeSilent":
    case "NodeUndrained":
    case "NodeSetAside":
    case "NodeReinstated":
      touchNode(state, event.node, terms);
      break;
    case "LostContainerReported":
    case "SurplusStopped":
      touchApplication(state, event.application, terms);
      touchNode(state, event.node, terms);
      break;
    case "ReservationChanged":
      touchApplication(state, event.reservation.application, terms);
      for (const { nodes } of event.reservation.room) for (const node of nodes) touchNode(state, node, terms);
      break;
    case "PreemptionWarned":
    case "RoomReserved":
      for (const { application, nodes } of event.room) {
        touchApplication(state, application, terms);
        for (const node of nodes) touchNode(state, node, terms);
      }
      break;
    case "PreemptionLapsed": {
      const preemption = state.preemptions.get(event.preemption);
      if (preemption !== undefined) terms.touchApplication(preemption.request.application);
      break;
    }
    case "AccessRecorded":
      if (event.access.application) touchApplication(state, event.access.application, terms);
      break;
    case "RequestWaits":
      touchApplication(state, event.wait.application, terms);
      break;
    case "ProposalAnswered":
      for (const { application } of event.refusals) touchApplication(state, application, terms);
      break;

    // These name only containers, or something that the state does not have yet.
    case "ApplicationOpened":
    case "ContainerDemoted":
    case "ContainerEnded":
    case "ContainerHealthy":
    case "ContainerLaunched":
    case "ContainerPromoted":
    case "ContainerPulling":
    case "ContainerSignalled":
    case "ContainerStarted":
    case "ContainersStopped":
    case "NodeJoined":
    case "PromotionAsked":
    case "VictimsSettled":
      break;
    // These are about the whole cluster.
    case "AdminCallAnswered":
    case "AlgorithmsOffered":
    case "BatchRedacted":
    case "CallHeld":
    case "CallReleased":
    case "ClusterKeyTrusted":
    case "TeamRemoved":
    case "TeamSet":
    case "EpochStarted":
    case "ExpiryPaused":
    case "ExpiryResumed":
    case "GenerationStarted":
    case "InputsAdopted":
    case "QueueLimitSet":
    case "QueuesApplied":
    case "TokensRevoked":
    case "TombstonesForgotten":
      break;
    default:
      event satisfies never;
  }
}

/** A refused call, for one, can name an application that does not exist. */
function touchApplication(state: State, id: string, terms: TermWriter): void {
  const application = state.applications.get(id);
  if (application !== undefined) terms.touchApplication(application);
}

function touchNode(state: State, name: string, terms: TermWriter): void {
  const node = state.nodes.get(name);
  if (node !== undefined) terms.touchNode(node);
}
