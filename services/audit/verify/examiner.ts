import type { Batch, Event } from "../../core/messages.generated.js";
import { type Books, type Container, type Demand, known, type Node, openBooks, recount, Violation } from "./books.js";
import { endContainer, grant, promote, setExecution, stopApplication, stopContainer } from "./containers.js";
import { addRequests, changeOpen, demandOf, forgetRequests, noteIfIdle, openApplication } from "./demands.js";
import { describeNode, joinNode, loseNode } from "./nodes.js";
import { checkAgent } from "./rules.js";

/** Takes the events in order, and throws a Violation at the first that breaks a rule. */
export class Examiner {
  grants = 0;
  readonly #books: Books = openBooks();
  /** The gangs with a grant in this batch. */
  readonly #gangs = new Map<readonly Demand[], number>();

  examine({ format, events }: Batch): void {
    this.#books.format = format;
    for (const event of events) this.#examineEvent(event);
    this.#checkGangs();
  }

  #examineEvent(event: Event): void {
    const books = this.#books;
    switch (event.type) {
      case "ContainersGranted": {
        const demand = demandOf(books, event);
        const { length } = event.containers;
        grant(books, demand, event);
        this.grants += length;
        if (demand.gang !== null) this.#gangs.set(demand.gang, (this.#gangs.get(demand.gang) ?? 0) + length);
        break;
      }
      case "GangFormed":
        this.#checkGangs();
        break;
      case "ContainerStarted":
        this.#container(event.container);
        break;
      case "ContainerEnded":
        endContainer(books, this.#container(event.container));
        break;
      case "ContainerLaunched":
        checkAgent(this.#container(event.container), event.launch);
        this.#container(event.container).launched = true;
        break;
      case "ContainersStopped":
        for (const id of event.containers) stopContainer(books, this.#container(id));
        break;
      case "PromotionAsked":
        this.#container(event.container).promoting = true;
        break;
      case "ContainerPromoted":
        promote(books, this.#container(event.container), event.gpus);
        break;
      case "ContainerDemoted":
        setExecution(books, this.#container(event.container), false, []);
        break;

      case "RequestsAdded":
        addRequests(books, event);
        for (const { id, count } of event.requests) {
          if (count === 0) noteIfIdle(books, demandOf(books, { application: event.application, request: id }));
        }
        break;
      case "RequestAdjusted":
      case "RequestRejected": {
        const demand = demandOf(books, event);
        changeOpen(demand, event.type === "RequestAdjusted" ? event.by : -event.count);
        noteIfIdle(books, demand);
        break;
      }
      case "RequestsForgotten":
        forgetRequests(books, event);
        break;
      case "GangBroken":
        for (const { containers } of demandOf(books, event).gang ?? []) {
          for (const member of containers.values()) stopContainer(books, member);
        }
        break;
      case "RequestRetried":
        changeOpen(demandOf(books, event), event.indexes.length);
        break;
      case "GangRetried":
        for (const demand of demandOf(books, event).gang ?? []) changeOpen(demand, demand.spec.count - demand.open);
        break;

      case "ApplicationOpened":
        openApplication(books, event);
        break;
      case "AttemptStarted":
        known(books.applications, event.application, "application").hasMaster = true;
        break;
      case "AvoidanceChanged": {
        const { avoided } = known(books.applications, event.application, "application");
        for (const node of event.avoid) avoided.add(node);
        for (const node of event.unavoid) avoided.delete(node);
        break;
      }
      case "ApplicationStopped":
        stopApplication(books, known(books.applications, event.application, "application"));
        break;
      case "ApplicationFinished":
        for (const { containers } of known(books.applications, event.application, "application").requests.values()) {
          if (containers.size > 0) throw new Violation("consistency", `${event.application} finishes with containers`);
        }
        books.applications.delete(event.application);
        break;

      case "NodeJoined":
        joinNode(books, event);
        break;
      case "NodeChanged":
        describeNode(books, this.#node(event.node), event);
        break;
      case "NodeLost":
        loseNode(books, this.#node(event.node));
        break;
      case "NodeForgotten":
        if (!this.#node(event.node).lost) throw new Violation("consistency", `${event.node} is forgotten while alive`);
        books.nodes.delete(event.node);
        break;
      case "NodeDrained":
      case "NodeUndrained":
        this.#node(event.node).drained = event.type === "NodeDrained";
        recount(books, this.#node(event.node));
        break;
      case "DrainExpired":
        for (const container of [...this.#node(event.node).containers]) stopContainer(books, container);
        break;

      case "QueuesApplied":
        for (const spec of event.queues) books.queues.set(spec.path, spec);
        break;
      case "GenerationStarted":
        for (const node of books.nodes.values()) loseNode(books, node);
        for (const each of books.applications.values()) if (each.hasMaster) stopApplication(books, each);
        break;

      // These give and take neither room nor demand.
      case "AdminCallAnswered":
      case "AlgorithmsOffered":
      case "CallAccepted":
      case "CallRefused":
      case "EpochStarted":
      case "ExpiryPaused":
      case "ExpiryResumed":
      case "IdBlocked":
      case "InputsAdopted":
      case "JobFailed":
      case "LocalReportsSettled":
      case "NoticesAcknowledged":
      case "PreemptionLapsed":
      case "PreemptionWarned":
      case "ProposalAnswered":
      case "QueueLimitSet":
      case "RequestWaits":
      case "RetryDeclined":
      case "RetryScheduled":
      case "RoomReserved":
      case "SurplusStopped":
      case "TokensRevoked":
      case "TombstonesForgotten":
      case "VictimsSettled":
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
    return known(this.#books.containers, id, "container");
  }

  #node(name: string): Node {
    return known(this.#books.nodes, name, "node");
  }
}
