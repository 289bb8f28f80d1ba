import type { Batch, Event } from "../core/messages.generated.js";
import { dismiss, dropIndexes, holdJob, rekey, startRoll, updateApplication, updateRequest } from "./changes.js";
import { endContainer, grant, promote, setExecution, stopApplication, stopContainer } from "./containers.js";
import { begin, checkRetry, defer, fire, noteAdjusted, noteCompleted, release, skip } from "./dependencies.js";
import { pinImage } from "./images.js";
import {
  type Container,
  createModel,
  type LiveRequest,
  lookUp,
  type Model,
  type Node,
  recount,
  Violation,
} from "./model.js";
import { describeNode, joinNode, loseNode } from "./nodes.js";
import { checkWarned, settleVictims, warn, withdraw, withdrawOn, withdrawSurplus } from "./preemptions.js";
import { applyQueues } from "./queues.js";
import { addRequests, changeOpen, forgetRequests, noteIfIdle, openApplication, requestOf } from "./requests.js";
import { checkAgent } from "./rules.js";
import { checkTeam } from "./teams.js";

/** Takes the events in order, and throws a Violation at the first that breaks a rule. */
export class Checker {
  grants = 0;
  readonly #model: Model;
  /** The gangs with a grant in this batch. */
  readonly #gangs = new Map<readonly LiveRequest[], number>();

  constructor(model: Model = createModel()) {
    this.#model = model;
  }

  checkBatch({ format, timeMs, events }: Batch): void {
    this.#model.timeMs = timeMs;
    this.#model.format = format;
    for (const event of events) {
      this.#checkEvent(event);
      const application = "application" in event && this.#model.applications.get(event.application ?? "");
      if (application) withdrawSurplus(this.#model, application);
    }
    // Format 1 has no VictimsSettled.
    settleVictims(this.#model, { handovers: [] });
    this.#checkGangs();
  }

  #checkEvent(event: Event): void {
    const model = this.#model;
    switch (event.type) {
      case "ContainersGranted": {
        const request = requestOf(model, event);
        const { length } = event.containers;
        grant(model, request, event);
        this.grants += length;
        if (request.gang !== null) this.#gangs.set(request.gang, (this.#gangs.get(request.gang) ?? 0) + length);
        break;
      }
      case "ImagePinned":
        pinImage(model, event);
        break;
      case "GangFormed":
        this.#checkGangs();
        break;
      case "ContainerHealthy":
      case "ContainerPulling":
      case "ContainerSignalled":
      case "ContainerStarted":
        this.#container(event.container);
        break;
      case "ContainerEnded":
        if (event.reason === "COMPLETED") noteCompleted(this.#container(event.container));
        endContainer(model, this.#container(event.container));
        break;
      case "ContainerLaunched":
        checkAgent(this.#container(event.container), event.launch);
        this.#container(event.container).launched = true;
        break;
      case "ContainersStopped":
        for (const id of event.containers) {
          if (event.reason === "PREEMPTED" && model.format > 1) checkWarned(this.#container(id));
          stopContainer(model, this.#container(id));
        }
        break;
      case "PromotionAsked":
        this.#container(event.container).promoting = true;
        break;
      case "ContainerPromoted":
        promote(model, this.#container(event.container), event.gpus);
        break;
      case "ContainerDemoted":
        setExecution(model, this.#container(event.container), false, []);
        break;

      case "RequestsAdded":
        addRequests(model, event);
        for (const { id, count } of event.requests) {
          if (count === 0) noteIfIdle(model, requestOf(model, { application: event.application, request: id }));
        }
        break;
      case "RequestAdjusted":
      case "RequestRejected": {
        const request = requestOf(model, event);
        changeOpen(request, event.type === "RequestAdjusted" ? event.by : -event.count);
        if (event.type === "RequestAdjusted") noteAdjusted(request, event);
        noteIfIdle(model, request);
        break;
      }
      case "ApplicationUpdated":
        updateApplication(model, event);
        break;
      case "JobHeld":
        holdJob(model, event);
        break;
      case "RequestUpdated":
        updateRequest(requestOf(model, event), event);
        break;
      case "IndexesDropped":
        dropIndexes(requestOf(model, event), event);
        break;
      case "RollStarted":
        startRoll(requestOf(model, event), event);
        break;
      case "ReplacementAsked":
        if (event.moving !== null) dismiss(this.#container(event.moving));
        changeOpen(requestOf(model, event), 1);
        break;
      case "MoveAbandoned":
        rekey(this.#container(event.container), this.#container(event.container).index);
        changeOpen(requestOf(model, event), -event.count);
        break;
      case "RollEnded":
        requestOf(model, event).rolling = event.failure !== null;
        break;
      case "RequestsForgotten":
        forgetRequests(model, event);
        break;
      case "GangBroken":
        for (const { containers } of requestOf(model, event).gang ?? []) {
          for (const member of containers.values()) stopContainer(model, member);
        }
        break;
      case "RequestReleased":
        release(requestOf(model, event), event);
        break;
      case "RequestSkipped":
        skip(requestOf(model, event), event);
        break;
      case "RequestRetried":
        checkRetry(requestOf(model, event));
        changeOpen(requestOf(model, event), event.indexes.length);
        break;
      case "GangRetried":
        for (const request of requestOf(model, event).gang ?? []) {
          checkRetry(request);
          if (request.stage !== null) request.stage.owed = request.spec.count;
          changeOpen(request, request.spec.count - request.open);
        }
        break;

      case "ApplicationOpened":
        openApplication(model, event);
        checkTeam(model, event);
        break;
      case "JobDeferred":
        defer(model, lookUp(model.applications, event.application, "application"), event);
        break;
      case "JobBegan":
        begin(model, lookUp(model.applications, event.application, "application"));
        break;
      case "ScheduleFired":
        fire(model, lookUp(model.applications, event.application, "application"), event);
        break;
      case "AttemptStarted":
        lookUp(model.applications, event.application, "application").hasMaster = true;
        checkTeam(model, event);
        break;
      case "TeamSet":
        model.teams.set(event.team.name, event.team);
        break;
      case "TeamRemoved":
        model.teams.delete(event.name);
        break;
      case "AvoidanceChanged": {
        const { avoided } = lookUp(model.applications, event.application, "application");
        for (const node of event.avoid) avoided.add(node);
        for (const node of event.unavoid) avoided.delete(node);
        break;
      }
      case "ApplicationStopped":
        stopApplication(model, lookUp(model.applications, event.application, "application"));
        break;
      case "ApplicationFinished":
        for (const { containers } of lookUp(model.applications, event.application, "application").requests.values()) {
          if (containers.size > 0) throw new Violation("consistency", `${event.application} finishes with containers`);
        }
        lookUp(model.applications, event.application, "application").outcome = event.outcome;
        model.applications.delete(event.application);
        break;

      case "NodeJoined":
        joinNode(model, event);
        break;
      case "NodeChanged":
        describeNode(model, this.#node(event.node), event);
        break;
      case "NodeLost":
        loseNode(model, this.#node(event.node));
        break;
      case "NodeForgotten":
        if (!this.#node(event.node).lost) throw new Violation("consistency", `${event.node} is forgotten while alive`);
        model.nodes.delete(event.node);
        break;
      case "NodeDrained":
      case "NodeUndrained":
        this.#node(event.node).drained = event.type === "NodeDrained";
        if (event.type === "NodeDrained") withdrawOn(model, this.#node(event.node));
        recount(this.#node(event.node));
        break;
      case "NodeSetAside":
        this.#node(event.node).failingFor.add(event.user);
        break;
      case "NodeReinstated":
        this.#node(event.node).failingFor.delete(event.user);
        break;
      case "DrainExpired":
        for (const container of [...this.#node(event.node).containers]) stopContainer(model, container);
        break;

      case "PreemptionWarned":
        warn(model, event);
        break;
      case "PreemptionLapsed":
        withdraw(model, lookUp(model.preemptions, event.preemption, "preemption"));
        break;
      case "VictimsSettled":
        settleVictims(model, event);
        break;

      case "QueuesApplied":
        applyQueues(model, event.queues);
        break;
      case "GenerationStarted":
        for (const node of model.nodes.values()) loseNode(model, node);
        for (const each of model.applications.values()) if (each.hasMaster) stopApplication(model, each);
        break;

      // These give and take neither room nor demand.
      case "ApplicationRedacted":
      case "BatchRedacted":
      case "AdminCallAnswered":
      case "CallHeld":
      case "CallReleased":
      case "AlgorithmsOffered":
      case "CallAccepted":
      case "CallRefused":
      case "CopyReplaced":
      case "EpochStarted":
      case "ClusterKeyTrusted":
      case "NodeKeyAccepted":
      case "NodeRevoked":
      case "ExpiryPaused":
      case "ExpiryResumed":
      case "IdBlocked":
      case "InputsAdopted":
      case "GraceSkipped":
      case "JobFailed":
      case "LocalReportsSettled":
      case "LostContainerReported":
      case "NodeHeard":
      case "NodeSilent":
      case "NoticesAcknowledged":
      case "ProposalAnswered":
      case "QueueLimitSet":
      case "RequestWaits":
      case "RetryDeclined":
      case "RetryScheduled":
      case "ReservationChanged":
      case "RoomReserved":
      case "SurplusStopped":
      case "AccessRecorded":
      case "TokensRevoked":
      case "TombstonesForgotten":
        break;
      default:
        event satisfies never;
    }
  }

  #checkGangs(): void {
    for (const [gang, granted] of this.#gangs) {
      const members = gang.reduce((sum, { spec }) => sum + spec.count, 0);
      if (granted === members && gang.every(({ open }) => open === 0)) continue;
      const name = `${gang[0]?.spec.gang} of ${gang[0]?.application.id}`;
      throw new Violation("gang", `the gang ${name} is granted ${granted} of its ${members} members`);
    }
    this.#gangs.clear();
  }

  #container(id: number): Container {
    return lookUp(this.#model.containers, id, "container");
  }

  #node(name: string): Node {
    return lookUp(this.#model.nodes, name, "node");
  }
}
