import { IndexSet } from "../collections/index-set.js";
import { present } from "../errors.js";
import { applicationOf, attachMaster, openApplication } from "../evolve/applications.js";
import { setCounted } from "../evolve/cluster-size.js";
import { containerOf, createContainer, indexContainer } from "../evolve/containers.js";
import { indexUpstream } from "../evolve/dependencies.js";
import { holdCall } from "../evolve/held-calls.js";
import { joinNode, leavePool, setAside } from "../evolve/nodes.js";
import { indexPreemption } from "../evolve/preemptions.js";
import { createGang, createRequest, unindexRequest } from "../evolve/requests.js";
import type {
  SavedAmount,
  SavedApplication,
  SavedCluster,
  SavedContainer,
  SavedNode,
  SavedPreemption,
  SavedQueue,
  SavedRequest,
  SavedSpot,
} from "../messages.generated.js";
import { type Amounts, nothing, setAmount } from "../model/amounts.js";
import { jobOf, masterOf } from "../model/application-kinds.js";
import type { LiveRequest } from "../model/applications.js";
import type { Preemption, Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import { createState, none, type State } from "../model/state.js";
import { reservationOf } from "../placement/held-room.js";
import { openAccount } from "../queues/accounts.js";
import { pastUseKey } from "../queues/past-use.js";
import { applyQueues } from "../queues/tree.js";
import { lifeKey } from "../redaction.js";
import { indexTags } from "../usage/tags.js";
import { mapOf, restoreFields, type Saved } from "./records.js";

export function restoreState(records: Iterable<Saved>): State {
  const restorer = new Restorer();
  for (const record of records) restorer.take(record);
  return restorer.finish();
}

function restoreAmounts(saved: readonly SavedAmount[]): Amounts {
  const amounts = nothing();
  for (const { name, amount } of saved) setAmount(amounts, name, amount);
  return amounts;
}

/** Each thing is made by the function that `evolve` makes it with, so the indexes cannot come out differently. */
export class Restorer {
  readonly #state = createState();
  readonly #requests = new Map<number, LiveRequest>();
  readonly #nodes = new Map<number, Node>();
  #whole = false;

  take(record: Saved): void {
    const state = this.#state;
    switch (record.type) {
      case "SavedQueues":
        this.#queues(record.queues);
        break;
      case "SavedNode":
        this.#node(record);
        break;
      case "SavedRacks":
        this.#racks(record.nodes);
        break;
      case "SavedApplication":
        this.#application(record);
        break;
      case "SavedNotice":
        present(masterOf(applicationOf(state, record.application)), "a master").outbox.push(record.notice);
        break;
      case "SavedRequest":
        this.#request(record);
        break;
      case "SavedGang": {
        const { type, requests, ...own } = record;
        const gang = restoreFields(createGang(), {
          ...own,
          requests: requests.map((ordinal) => this.#requestOf(ordinal)),
          undecided: mapOf(own.undecided),
        });
        for (const request of gang.requests) request.gang = gang;
        break;
      }
      case "SavedRequestLists": {
        const application = applicationOf(state, record.application);
        for (const ordinal of record.waiting) application.waiting.add(this.#requestOf(ordinal));
        for (const ordinal of record.withholding) jobOf(application)?.withholding.add(this.#requestOf(ordinal));
        for (const ordinal of record.retrying) jobOf(application)?.retrying.add(this.#requestOf(ordinal));
        for (const ordinal of record.idle) masterOf(application)?.idle.add(this.#requestOf(ordinal));
        break;
      }
      case "SavedContainers":
        this.#containers(record.containers);
        break;
      case "SavedPreemption":
        this.#preemption(record);
        break;
      case "SavedReservation": {
        const { type, request, spots, ...own } = record;
        const reservation = reservationOf(this.#requestOf(request), this.#spots(spots), own.patienceMs);
        state.reservations.set(reservation.request, restoreFields(reservation, own));
        break;
      }
      case "SavedTombstone": {
        const { type, id, ...tombstone } = record;
        state.tombstones.set(id, tombstone);
        break;
      }
      case "SavedAdminTombstone": {
        const { type, id, ...tombstone } = record;
        state.adminTombstones.set(id, tombstone);
        break;
      }
      case "SavedNodeTombstone": {
        const { type, name, ...tombstone } = record;
        state.nodeTombstones.set(name, tombstone);
        break;
      }
      case "SavedHeldCall":
        holdCall(state, record.call);
        break;
      case "SavedPastUse": {
        const { type, ...use } = record;
        state.pastUse.set(pastUseKey(use), {
          ...use,
          held: restoreAmounts(use.held),
          average: restoreAmounts(use.average),
        });
        break;
      }
      case "SavedCluster":
        this.#cluster(record);
        break;
      default:
        record satisfies never;
    }
  }

  finish(): State {
    if (!this.#whole) throw new Error("the snapshot ends early");
    return this.#state;
  }

  #queues(saved: readonly SavedQueue[]): void {
    const { queues, root } = this.#state;
    // First without the default queue, so that it too takes the place that it had.
    applyQueues(queues, []);
    applyQueues(
      queues,
      saved.flatMap(({ path, spec }) => (path === root.path ? [] : [spec])),
    );
    for (const own of saved) {
      restoreFields(present(queues.get(own.path), "a queue"), {
        ...own,
        children: own.children.map((path) => present(queues.get(path), "a queue's child")),
      });
    }
  }

  #node({ type, failingFor, ...own }: SavedNode): void {
    const { name, incarnation, spec, version, orderFormat } = own;
    const node = joinNode(this.#state, { type: "NodeJoined", node: name, incarnation, spec, version, orderFormat });
    setCounted(this.#state, node, own.counted);
    for (const { key, value } of failingFor) setAside(this.#state, node, key, { ...value });
    restoreFields(node, { ...own, drain: own.drain && { ...own.drain } });
    if (node.lostSinceMs !== null) leavePool(this.#state, node);
    this.#nodes.set(node.ordinal, node);
  }

  #racks(members: readonly number[]): void {
    const { racks } = this.#state;
    for (const rack of racks.values()) rack.nodes.clear();
    racks.clear();
    for (const ordinal of members) {
      const node = this.#nodeOf(ordinal);
      node.rack.nodes.add(node);
      racks.set(node.rack.name, node.rack);
    }
  }

  #application({ type, timeoutMs, job, hasMaster, pools, ...own }: SavedApplication): void {
    const { id, user, settings, replyFormat, team } = own;
    const opened = {
      type: "ApplicationOpened",
      application: id,
      user,
      settings,
      timeoutMs,
      replyFormat,
      team,
      nonce: "",
    } as const;
    const application = restoreFields(openApplication(this.#state, opened), {
      ...own,
      nonces: [...own.nonces],
      refusals: mapOf(own.refusals),
      avoided: new Set(own.avoided),
    });
    for (const pool of pools) openAccount(this.#state, application, pool);
    if (job !== null) {
      const upstream = new Map(job.deferral?.upstream.map((each) => [each.application, each.outcome]));
      const deferral = job.deferral && { ...job.deferral, upstream };
      restoreFields(present(jobOf(application), "a job"), { ...job, deferral });
      indexUpstream(this.#state, application);
    }
    if (hasMaster) attachMaster(application);
  }

  #request({ type, dropped, ofJob, ...own }: SavedRequest): void {
    const application = applicationOf(this.#state, own.application);
    const job = ofJob ? jobOf(application) : null;
    const request = restoreFields(createRequest(this.#state, application, own.spec, own.ordinal, own.sentWith, job), {
      ...own,
      application,
      version: own.version && { ...own.version },
      reopened: indexSetOf(own.reopened),
      stage: own.stage && {
        ...own.stage,
        unreleased: indexSetOf(own.stage.unreleased),
        outstanding: indexSetOf(own.stage.outstanding),
      },
      runs: own.runs && {
        ...own.runs,
        undecided: mapOf(own.runs.undecided),
        retries: mapOf(own.runs.retries),
        tries: mapOf(own.runs.tries),
      },
    });
    this.#requests.set(request.ordinal, request);
    job?.requests.push(request);
    if (dropped) {
      unindexRequest(this.#state, request);
    } else {
      application.requests.set(own.spec.id, request);
      indexTags(this.#state, request);
    }
  }

  #containers(run: readonly SavedContainer[]): void {
    const state = this.#state;
    let id = 0;
    // A container takes its times from the state as it is made.
    state.timeMs = 0;
    state.clockMs = 0;
    for (const saved of run) {
      id += saved.idStep;
      state.timeMs += saved.grantedAtStepMs;
      state.clockMs += saved.sinceStepMs;
      const request = this.#requestOf(saved.request);
      const grant = { id, index: saved.copied.index, gpus: none };
      const container = restoreFields(createContainer(state, request, this.#nodeOf(saved.node), grant), saved.copied);
      container.launch = saved.sharesLaunch ? request.spec.launch : saved.ownLaunch;
      container.startedAtMs = saved.startedAfterMs === null ? null : state.timeMs + saved.startedAfterMs;
      // Empty lists of their own would cost memory in millions of containers.
      if (container.gpus.length === 0) container.gpus = none;
      if (container.ports.length === 0) container.ports = none;
      indexContainer(state, container);
    }
  }

  #preemption({ type, id, request, spots, victims, ...own }: SavedPreemption): void {
    const preemption: Preemption = {
      id,
      request: this.#requestOf(request),
      spots: this.#spots(spots),
      victims: new Set(),
      ...own,
    };
    for (const { container, ...warning } of victims) {
      const victim = containerOf(this.#state, container);
      victim.warning = { preemption, ...warning };
      preemption.victims.add(victim);
    }
    indexPreemption(this.#state, preemption);
  }

  #cluster({ type, ...own }: SavedCluster): void {
    restoreFields(this.#state, {
      ...own,
      hash: Uint8Array.from(own.hash),
      offsets: mapOf(own.offsets),
      popularity: { ...own.popularity, tally: mapOf(own.popularity.tally) },
      algorithms: new Set(own.algorithms),
      revokedTokens: new Set(own.revokedTokens),
      userNumbers: mapOf(own.userNumbers),
      revokedUsers: mapOf(own.revokedUsers),
      clusterKeys: mapOf(own.clusterKeys),
      nodeKeys: mapOf(own.nodeKeys),
      revokedNodeKeys: new Set(own.revokedNodeKeys),
      redactedLives: new Map(own.redactedLives.map((life) => [lifeKey(life), { ...life }])),
      teams: new Map(own.teams.map((team) => [team.spec.name, { ...team }])),
    });
    this.#whole = true;
  }

  #spots(saved: readonly SavedSpot[]): Spot[] {
    return saved.map((spot) => ({ ...spot, request: this.#requestOf(spot.request), node: this.#nodeOf(spot.node) }));
  }

  #nodeOf(ordinal: number): Node {
    return present(this.#nodes.get(ordinal), "a snapshot's node");
  }

  #requestOf(ordinal: number): LiveRequest {
    return present(this.#requests.get(ordinal), "a snapshot's request");
  }
}

function indexSetOf(text: string | null): IndexSet | null {
  return text === null ? null : IndexSet.parse(text);
}
