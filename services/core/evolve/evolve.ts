import { assert, present } from "../errors.js";
import type { Batch, Event, InputOffset } from "../messages.generated.js";
import { jobOf, masterOf } from "../model/application-kinds.js";
import type { State } from "../model/state.js";
import { reviewPastUse } from "../queues/past-use.js";
import { applyQueues } from "../queues/tree.js";
import { lifeKey } from "../redaction.js";
import {
  applicationOf,
  finishApplication,
  openApplication,
  refuseCall,
  startAttempt,
  stopApplication,
} from "./applications.js";
import { dropIndexes, holdJob, updateApplication, updateRequest } from "./changes.js";
import {
  containerOf,
  endContainer,
  formGang,
  grantContainers,
  launchContainer,
  setExecution,
  signalContainer,
  skipGrace,
  startContainer,
  stopContainer,
} from "./containers.js";
import { beginJob, deferJob, deferralOf, releaseRequest, skipRequest } from "./dependencies.js";
import type { Effects } from "./effects.js";
import { holdCall, releaseCall } from "./held-calls.js";
import { acceptNodeKey, revokeNodeKey, trustClusterKey } from "./keys.js";
import { describeNode, joinNode, loseNode, nodeOf, reinstate, setAside, setDrain } from "./nodes.js";
import { acknowledgedNotices } from "./notices.js";
import { dropPreemption, settleVictims, warnVictims } from "./preemptions.js";
import { addRequests, adjustRequest, forgetRequests, rejectRequest, requestOf } from "./requests.js";
import { changeReservation, replaceReservations } from "./reservations.js";
import { breakGang, declineRetry, retryGang, retryRequest, scheduleRetry } from "./retries.js";
import { abandonMove, askReplacement, endRoll, endTrial, startRoll } from "./rolls.js";
import { bury, buryAdminCall, buryNode, forgetTombstones, redactTombstones } from "./tombstones.js";

/** The `format` of the batches that this version writes. */
export const logFormat = 2;

export function beginBatch(state: State, batch: Pick<Batch, "revision" | "epoch" | "timeMs" | "clockMs">): void {
  assert(batch.revision === state.revision + 1, "batches are applied in order");
  state.revision = batch.revision;
  state.epoch = batch.epoch;
  state.timeMs = batch.timeMs;
  state.clockMs = batch.clockMs;
}

export function endBatch(state: State, offsets: readonly InputOffset[], hash: Uint8Array): void {
  assert(state.withdrawn.size === 0, "a batch settles the victims of the preemptions that it withdraws");
  for (const { topic, partition, next, team } of offsets) {
    if (team === null) state.offsets.set(`${topic}/${partition}`, next);
    else present(state.teams.get(team), "an offset's team").next = next;
  }
  state.hash = hash;
}

/**
 * Applies one event, and trusts the committer to have checked it. Every log is replayed through this, so it holds no
 * policy and reads no limit: what could be decided otherwise is decided by the committer, and written in an event.
 */
export function evolve(state: State, event: Event, effects: Effects): void {
  assert(state.openTrials === 0, "no event is applied during a trial");
  switch (event.type) {
    case "EpochStarted":
      state.bus = event.bus ?? state.bus;
      state.expiryPaused = false;
      break;
    case "InputsAdopted":
      state.bus = event.bus;
      state.offsets.clear();
      break;
    case "GenerationStarted": {
      const message = `${event.author} restored the log from a backup`;
      state.nextContainer = event.nextContainer;
      for (const node of state.nodes.values()) if (node.lostSinceMs === null) loseNode(state, node, message, effects);
      for (const application of state.applications.values()) {
        if (application.kind.type === "job" || application.stopping !== null) continue;
        stopApplication(state, application, { outcome: "FAILED", message }, effects);
      }
      break;
    }
    case "QueuesApplied":
      applyQueues(state.queues, event.queues);
      reviewPastUse(state);
      state.shares = null;
      state.nodesVersion++;
      state.roomFreedRevision = state.revision;
      break;
    case "TokensRevoked":
      if (event.tokenId !== null) state.revokedTokens.add(event.tokenId);
      else if (event.user !== null) state.revokedUsers.set(event.user, state.timeMs);
      break;
    case "ClusterKeyTrusted":
      trustClusterKey(state, event);
      break;
    case "NodeKeyAccepted":
      acceptNodeKey(state, event);
      break;
    case "NodeRevoked":
      revokeNodeKey(state, event);
      break;
    case "TeamSet": {
      const { team: spec, bus, from } = event;
      const known = state.teams.get(spec.name);
      if (known?.bus === bus) known.spec = spec;
      else state.teams.set(spec.name, { spec, bus, next: from });
      break;
    }
    case "TeamRemoved":
      state.teams.delete(event.name);
      break;
    case "AccessRecorded":
    case "BatchRedacted":
      break;
    case "AlgorithmsOffered":
      for (const name of event.names) state.algorithms.add(name);
      break;
    case "QueueLimitSet":
      state.queueLimit = event.limit;
      break;
    case "ExpiryPaused":
    case "ExpiryResumed":
      state.expiryPaused = event.type === "ExpiryPaused";
      break;

    case "NodeJoined":
      joinNode(state, event);
      break;
    case "NodeChanged":
      describeNode(state, nodeOf(state, event.node), event, effects);
      break;
    case "NodeLost":
      loseNode(state, nodeOf(state, event.node), event.message, effects);
      break;
    case "NodeForgotten":
      buryNode(state, nodeOf(state, event.node));
      state.nodes.delete(event.node);
      state.nodesVersion++;
      break;
    case "NodeSilent":
    case "NodeHeard":
      nodeOf(state, event.node).silent = event.type === "NodeSilent";
      break;
    case "NodeDrained": {
      const dueMs = event.deadlineMs === null ? null : state.clockMs + event.deadlineMs;
      setDrain(state, nodeOf(state, event.node), { author: event.author, message: event.message, dueMs }, effects);
      break;
    }
    case "DrainExpired": {
      const node = nodeOf(state, event.node);
      present(node.drain, "the drain").dueMs = null;
      const message = `node ${node.name} reached its drain deadline`;
      for (const container of node.containers) stopContainer(state, container, "DRAINED", message, effects);
      break;
    }
    case "NodeUndrained":
      setDrain(state, nodeOf(state, event.node), null, effects);
      break;
    case "NodeSetAside": {
      const { user, failures, forMs } = event;
      setAside(state, nodeOf(state, event.node), user, { failures, untilMs: state.clockMs + forMs });
      break;
    }
    case "NodeReinstated":
      reinstate(state, nodeOf(state, event.node), event.user);
      break;
    case "LocalReportsSettled":
      nodeOf(state, event.node).settledReports = event.through;
      break;
    case "LostContainerReported":
    case "SurplusStopped":
      break;

    case "ApplicationOpened":
      openApplication(state, event);
      break;
    case "AttemptStarted":
      startAttempt(state, event);
      break;
    case "CallAccepted":
      applicationOf(state, event.application).sequence = event.sequence;
      break;
    case "CallRefused":
      refuseCall(state, event);
      break;
    case "NoticesAcknowledged": {
      const application = applicationOf(state, event.application);
      masterOf(application)?.outbox.splice(0, event.through - acknowledgedNotices(application));
      break;
    }
    case "AvoidanceChanged": {
      const { avoided } = applicationOf(state, event.application);
      for (const node of event.avoid) avoided.add(node);
      for (const node of event.unavoid) avoided.delete(node);
      state.roomFreedRevision = state.revision;
      break;
    }
    case "ApplicationStopped": {
      const { outcome, message } = event;
      stopApplication(state, applicationOf(state, event.application), { outcome, message }, effects);
      break;
    }
    case "GraceSkipped":
      for (const { containers } of applicationOf(state, event.application).requests.values()) {
        for (const container of containers) skipGrace(container, effects);
      }
      break;
    case "ApplicationFinished":
      finishApplication(state, event, effects);
      break;
    case "IdBlocked": {
      const user = event.asOwner ? event.author : null;
      const message = `killed by ${event.author}`;
      bury(state, event.application, { user, nonce: null, ofJob: false, outcome: "KILLED", message });
      break;
    }
    case "JobFailed": {
      const job = present(jobOf(applicationOf(state, event.application)), "the job");
      job.failure = { exitCode: event.exitCode, message: event.message };
      break;
    }
    case "JobDeferred":
      deferJob(state, applicationOf(state, event.application), event);
      break;
    case "JobBegan":
      beginJob(state, present(jobOf(applicationOf(state, event.application)), "the job"), effects);
      break;
    case "ScheduleFired": {
      const deferral = deferralOf(applicationOf(state, event.application));
      deferral.untilAtMs = event.nextAtMs;
      deferral.lastRun = event.run ?? deferral.lastRun;
      break;
    }
    case "CallHeld":
      holdCall(state, event);
      break;
    case "CallReleased":
      releaseCall(state, event);
      break;
    case "AdminCallAnswered":
      buryAdminCall(state, event);
      break;
    case "ApplicationRedacted":
      redactTombstones(state, event);
      for (const life of event.lives) state.redactedLives.set(lifeKey(life), life);
      break;
    case "TombstonesForgotten":
      forgetTombstones(state, event.throughMs);
      break;

    case "RequestsAdded":
      addRequests(state, applicationOf(state, event.application), event.requests, effects);
      break;
    case "RequestAdjusted":
      adjustRequest(state, event, effects);
      break;
    case "RequestReleased":
      releaseRequest(state, event, effects);
      break;
    case "RequestSkipped":
      skipRequest(state, event, effects);
      break;
    case "ApplicationUpdated":
      updateApplication(state, event, effects);
      break;
    case "JobHeld":
      holdJob(state, event, effects);
      break;
    case "RequestUpdated":
      updateRequest(state, event, effects);
      break;
    case "IndexesDropped":
      dropIndexes(state, event, effects);
      break;
    case "RollStarted":
      startRoll(state, event, effects);
      break;
    case "ReplacementAsked":
      askReplacement(state, event, effects);
      break;
    case "CopyReplaced":
      endTrial(state, event, effects);
      break;
    case "MoveAbandoned":
      abandonMove(state, event, effects);
      break;
    case "RollEnded":
      endRoll(state, event, effects);
      break;
    case "RequestsForgotten":
      forgetRequests(state, event);
      break;
    case "RetryScheduled":
      scheduleRetry(state, event, effects);
      break;
    case "RetryDeclined":
      declineRetry(state, event, effects);
      break;
    case "GangBroken":
      breakGang(state, event, effects);
      break;
    case "RequestRetried":
      retryRequest(state, event, effects);
      break;
    case "GangRetried":
      retryGang(state, event, effects);
      break;
    case "RequestRejected":
      rejectRequest(state, event, effects);
      break;
    case "RequestWaits":
      requestOf(state, event.wait).wait = event.wait;
      break;

    case "ContainersGranted":
      grantContainers(state, event, effects);
      break;
    case "GangFormed":
      formGang(state, event, effects);
      break;
    case "ContainerLaunched":
      launchContainer(containerOf(state, event.container), event.launch, effects);
      break;
    case "ContainerStarted":
      startContainer(state, event, effects);
      break;
    case "ContainersStopped":
      for (const id of event.containers)
        stopContainer(state, containerOf(state, id), event.reason, event.message, effects);
      break;
    case "ContainerEnded":
      endContainer(state, containerOf(state, event.container), event, effects);
      break;
    case "ImagePinned": {
      const application = applicationOf(state, event.application);
      application.images = [...application.images, { image: event.image, digest: event.digest }];
      break;
    }
    case "ContainerPulling": {
      const container = containerOf(state, event.container);
      container.pulling = true;
      effects.changed?.(container);
      break;
    }
    case "ContainerHealthy": {
      const container = containerOf(state, event.container);
      container.healthySinceMs = state.clockMs;
      effects.changed?.(container);
      break;
    }
    case "ContainerSignalled":
      signalContainer(containerOf(state, event.container), event.reason, effects);
      break;
    case "PromotionAsked": {
      const container = containerOf(state, event.container);
      container.promoting = true;
      effects.changed?.(container);
      break;
    }
    case "ContainerPromoted":
      setExecution(state, containerOf(state, event.container), false, event.gpus, effects);
      break;
    case "ContainerDemoted": {
      const container = containerOf(state, event.container);
      setExecution(state, container, true, container.gpus, effects);
      break;
    }

    case "ReservationChanged":
      changeReservation(state, event);
      break;
    case "RoomReserved":
      replaceReservations(state, event);
      break;
    case "PreemptionWarned":
      warnVictims(state, event, effects);
      break;
    case "PreemptionLapsed":
      dropPreemption(state, present(state.preemptions.get(event.preemption), "the preemption"), effects);
      break;
    case "VictimsSettled":
      settleVictims(state, event, effects);
      break;
    case "ProposalAnswered":
      for (const { application, request: id, part } of event.refusals) {
        const request = state.applications.get(application)?.requests.get(id);
        if (request !== undefined && part === "REJECTION") request.staleRejections++;
      }
      break;
    default:
      event satisfies never;
  }
}
