import { present } from "../errors.js";
import { applicationOf, openApplication } from "../evolve/applications.js";
import { setCounted } from "../evolve/cluster-size.js";
import { containerOf, createContainer, indexContainer } from "../evolve/containers.js";
import { joinNode, nodeOf } from "../evolve/nodes.js";
import { indexPreemption } from "../evolve/preemptions.js";
import { createRequest, unindexRequest } from "../evolve/requests.js";
import { reservationOf } from "../held-room.js";
import { applyQueues } from "../queues.js";
import { refreshShares } from "../shares.js";
import { createState, type LiveRequest, type Node, none, type Preemption, type Spot, type State } from "../state.js";
import { indexTags } from "../tags.js";
import type {
  ApplicationRecord,
  ClusterRecord,
  ContainersRecord,
  PreemptionRecord,
  QueueRecord,
  RequestRecord,
  SnapshotRecord,
  SpotRecord,
} from "./records.js";

/** Each thing is made by the function that `evolve` makes it with, so the indexes cannot come out differently. */
export function restoreState(records: Iterable<SnapshotRecord>): State {
  const restorer = new Restorer();
  for (const record of records) {
    if (record.type === "cluster") return restorer.finish(record);
    restorer.take(record);
  }
  throw new Error("the snapshot ends early");
}

class Restorer {
  readonly #state = createState();
  readonly #requests = new Map<number, LiveRequest>();
  readonly #nodes = new Map<number, Node>();

  take(record: Exclude<SnapshotRecord, { type: "cluster" }>): void {
    const state = this.#state;
    switch (record.type) {
      case "queues":
        this.#queues(record.queues);
        break;
      case "node": {
        const { name, incarnation, spec, counted, drain } = record.node;
        const node = joinNode(state, { type: "NodeJoined", node: name, incarnation, spec });
        setCounted(state, node, counted);
        Object.assign(node, record.node, { drain: drain && { ...drain } });
        this.#nodes.set(node.ordinal, node);
        break;
      }
      case "racks":
        this.#racks(record.racks);
        break;
      case "application":
        this.#application(record);
        break;
      case "notice":
        present(applicationOf(state, record.application).outbox, "an outbox").push(record.notice);
        break;
      case "request":
        this.#request(record);
        break;
      case "gang": {
        const gang = { requests: record.requests.map((ordinal) => this.#requestOf(ordinal)), ...record.gang };
        for (const request of gang.requests) request.gang = gang;
        break;
      }
      case "lines":
        for (const line of ["waiting", "retrying", "idle"] as const) {
          for (const ordinal of record[line])
            applicationOf(state, record.application)[line].add(this.#requestOf(ordinal));
        }
        break;
      case "containers":
        this.#containers(record);
        break;
      case "preemption":
        this.#preemption(record);
        break;
      case "reservation":
        state.reservation = reservationOf(this.#requestOf(record.request), this.#spots(record.spots));
        break;
      case "tombstone":
        state.tombstones.set(record.id, record.tombstone);
        break;
      default:
        record satisfies never;
    }
  }

  finish(record: ClusterRecord): State {
    const state = Object.assign(this.#state, record.cluster, {
      hash: Uint8Array.from(record.hash),
      offsets: new Map(record.offsets),
      popularity: { ...record.popularity, tally: new Map(record.tally.map(([key, shape]) => [key, { ...shape }])) },
      algorithms: new Set(record.algorithms),
      revokedTokens: new Set(record.revokedTokens),
      revokedUsers: new Map(record.revokedUsers),
    });
    refreshShares(state);
    return state;
  }

  #queues(records: readonly QueueRecord[]): void {
    const { queues, root } = this.#state;
    // First without the default queue, so that it too takes the place that it had.
    applyQueues(queues, []);
    applyQueues(
      queues,
      records.flatMap(({ queue }) => (queue.path === root.path ? [] : [queue.spec])),
    );
    for (const { queue, children } of records) {
      Object.assign(present(queues.get(queue.path), "a queue"), queue, {
        children: children.map((path) => present(queues.get(path), "a queue's child")),
      });
    }
  }

  #racks(members: readonly string[][]): void {
    const { racks } = this.#state;
    for (const rack of racks.values()) rack.nodes.clear();
    racks.clear();
    for (const name of members.flat()) {
      const node = nodeOf(this.#state, name);
      node.rack.nodes.add(node);
      racks.set(node.rack.name, node.rack);
    }
  }

  #application({ application: saved, refusals, avoided, keepsNotices }: ApplicationRecord): void {
    const { id, user, settings, timeoutMs, nonces } = saved;
    const opened = { type: "ApplicationOpened", application: id, user, settings, timeoutMs, nonce: "" } as const;
    Object.assign(openApplication(this.#state, opened), saved, {
      nonces: [...nonces],
      refusals: new Map(refusals),
      avoided: new Set(avoided),
      outbox: keepsNotices ? [] : null,
    });
  }

  #request(record: RequestRecord): void {
    const { spec, ordinal, sentWith } = record.request;
    const application = applicationOf(this.#state, record.application);
    const request = Object.assign(createRequest(this.#state, application, spec, ordinal, sentWith), record.request);
    request.reopened = record.reopened && new Set(record.reopened);
    request.retries = record.retries && new Map(record.retries);
    request.tries = record.tries && new Map(record.tries.map(([index, counts]) => [index, { ...counts }]));
    this.#requests.set(ordinal, request);
    if (record.dropped) {
      unindexRequest(this.#state, request);
    } else {
      application.requests.set(spec.id, request);
      indexTags(this.#state, request);
    }
  }

  #containers({ origin, rows }: ContainersRecord): void {
    const state = this.#state;
    let { id } = origin;
    // A container takes its times from the state as it is made.
    state.timeMs = origin.grantedAtMs;
    state.clockMs = origin.sinceMs;
    for (const row of rows) {
      id += row[0];
      state.timeMs += row[4];
      state.clockMs += row[6];
      const request = this.#requestOf(row[1]);
      const node = present(this.#nodes.get(row[2]), "a snapshot's node");
      const container = createContainer(state, request, node, { id, index: row[3], gpus: none });
      container.launch = request.spec.launch;
      container.startedAtMs = row[5] === null ? null : state.timeMs + row[5];
      container.startOrder = row[7];
      if (row[8] !== undefined) Object.assign(container, row[8]);
      indexContainer(state, container);
    }
  }

  #preemption({ id, request, spots, victims, sinceMs }: PreemptionRecord): void {
    const preemption: Preemption = {
      id,
      request: this.#requestOf(request),
      spots: this.#spots(spots),
      victims: new Set(),
      sinceMs,
    };
    for (const { container, dueMs } of victims) {
      const victim = containerOf(this.#state, container);
      victim.warning = { preemption, dueMs };
      preemption.victims.add(victim);
    }
    indexPreemption(this.#state, preemption);
  }

  #spots(records: readonly SpotRecord[]): Spot[] {
    return records.map(({ request, node, gpus }) => ({
      request: this.#requestOf(request),
      node: nodeOf(this.#state, node),
      gpus,
    }));
  }

  #requestOf(ordinal: number): LiveRequest {
    return present(this.#requests.get(ordinal), "a snapshot's request");
  }
}
