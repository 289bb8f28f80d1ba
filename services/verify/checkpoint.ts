/**
 * A pruned log has no first batch to start from, so the verifier takes the checkpoint's word for what was there. It
 * reads the saved records itself, and works out every sum anew.
 */

import { IndexSet } from "../core/collections/index-set.js";
import type {
  SavedApplication,
  SavedContainers,
  SavedNode,
  SavedQueue,
  SavedRequest,
} from "../core/messages.generated.js";
import type { Saved } from "../core/snapshot/records.js";
import { decodeRecords, WorthlessSnapshot } from "../platform/log/snapshot-file.js";
import type { Store, StoredBatch } from "../platform/store/store.js";
import { addContainer } from "./containers.js";
import { chosenIndexes } from "./dependencies.js";
import { pinImage } from "./images.js";
import { createModel, type LiveRequest, lookUp, type Model, type Node, recount, Violation } from "./model.js";
import { joinNode } from "./nodes.js";
import { addPreemption } from "./preemptions.js";
import { applyQueues } from "./queues.js";
import { createRequest, noteIfIdle, openApplication } from "./requests.js";

export async function readCheckpoint(store: Store, batch: StoredBatch): Promise<Model> {
  const builder = new ModelBuilder();
  try {
    await decodeRecords(store.readSnapshot(batch.revision), (record) => builder.take(record));
  } catch (error) {
    if (error instanceof WorthlessSnapshot)
      throw new Violation("checkpoint", `its checkpoint is of no use: ${error.message}`);
    throw error;
  }
  if (!builder.hash?.equals(batch.hash)) throw new Violation("checkpoint", "its checkpoint is of another log");
  return builder.model;
}

/** `replayed` is the model that the batches up to the checkpoint have made. */
export function checkAgainst(checkpoint: Model, replayed: Model): void {
  const [saved, made] = [new Set(factsOf(checkpoint)), new Set(factsOf(replayed))];
  for (const fact of saved) {
    if (!made.has(fact)) throw new Violation("checkpoint", `the checkpoint has ${fact}, and the log does not`);
  }
  for (const fact of made) if (!saved.has(fact)) throw new Violation("checkpoint", `the checkpoint lacks ${fact}`);
}

function* factsOf({ nodes, applications, containers }: Model): Generator<string> {
  for (const { name, lost, capacity } of nodes.values()) {
    yield `the ${lost ? "lost" : "live"} node ${name} with ${[...capacity].flat().join(" ")}`;
  }
  for (const { id, user, queue, requests } of applications.values()) {
    yield `the application ${id} of ${user} in ${queue}`;
    for (const { spec, open } of requests.values()) if (open > 0) yield `${open} wanted by ${id}/${spec.id}`;
  }
  for (const { id, request, node, guaranteed } of containers.values()) {
    const kind = guaranteed ? "guaranteed" : "opportunistic";
    yield `the ${kind} container ${id} of ${request.application.id}/${request.spec.id} on ${node.name}`;
  }
}

class ModelBuilder {
  readonly model: Model = createModel();
  /** Of the batch, once the last record is taken. */
  hash: Buffer | null = null;
  /** These two are by the ordinals with which records refer to them. */
  readonly #nodes = new Map<number, Node>();
  readonly #requests = new Map<number, LiveRequest>();
  readonly #deferred: SavedApplication[] = [];

  take(record: Saved): void {
    const { model } = this;
    switch (record.type) {
      case "SavedQueues":
        this.#queues(record.queues);
        break;
      case "SavedNode":
        this.#node(record);
        break;
      case "SavedApplication":
        this.#application(record);
        break;
      case "SavedRequest":
        this.#request(record);
        break;
      case "SavedGang": {
        const gang = record.requests.map((ordinal) => this.#requestOf(ordinal));
        for (const member of gang) Object.assign(member, { gang });
        break;
      }
      case "SavedContainers":
        this.#containers(record);
        break;
      case "SavedPreemption":
        addPreemption(model, {
          id: record.id,
          request: this.#requestOf(record.request),
          spots: record.spots.map(({ request, node }) => ({
            request: this.#requestOf(request),
            node: this.#nodeOf(node),
          })),
          victims: new Set(record.victims.map(({ container }) => lookUp(model.containers, container, "container"))),
        });
        break;
      case "SavedCluster":
        for (const { spec } of record.teams) model.teams.set(spec.name, spec);
        for (const application of this.#deferred) this.#deferral(application);
        for (const { requests } of model.applications.values()) {
          for (const request of requests.values()) noteIfIdle(model, request);
        }
        this.hash = Buffer.from(record.hash);
        break;
    }
  }

  #queues(saved: readonly SavedQueue[]): void {
    const queues = saved.filter(({ path }) => path !== "root").sort((a, b) => a.path.length - b.path.length);
    applyQueues(
      this.model,
      queues.filter(({ removed }) => !removed).map(({ spec }) => spec),
    );
    for (const { path, spec, pool, preemptible, removed } of queues) {
      if (removed) this.model.queues.set(path, { spec, pool, preemptible, siblings: null });
    }
  }

  #node(saved: SavedNode): void {
    const { name, incarnation, spec, version, orderFormat } = saved;
    joinNode(this.model, { type: "NodeJoined", node: name, incarnation, spec, version, orderFormat });
    const node = lookUp(this.model.nodes, name, "node");
    node.lost = saved.lostSinceMs !== null;
    node.drained = saved.drain !== null;
    for (const { key } of saved.failingFor) node.failingFor.add(key);
    recount(node);
    this.#nodes.set(saved.ordinal, node);
  }

  #application(saved: SavedApplication): void {
    const { id, user, settings, timeoutMs, job } = saved;
    openApplication(this.model, { application: id, user, settings, timeoutMs });
    const application = lookUp(this.model.applications, id, "application");
    application.hasMaster = saved.hasMaster;
    application.held = (job?.heldBy ?? null) !== null;
    application.stopped = saved.stopping !== null;
    application.deferral = null;
    for (const node of saved.avoided) application.avoided.add(node);
    for (const image of saved.images) pinImage(this.model, { type: "ImagePinned", application: id, ...image });
    if (job?.deferral) this.#deferred.push(saved);
  }

  #deferral({ id, job }: SavedApplication): void {
    const { applications } = this.model;
    const upstream = (job?.deferral?.upstream ?? []).map(
      ({ application, outcome }) =>
        [application, (outcome === null && applications.get(application)) || { outcome }] as const,
    );
    const untilAtMs = job?.deferral?.untilAtMs ?? null;
    lookUp(applications, id, "application").deferral = { upstream: new Map(upstream), untilAtMs };
  }

  #request(saved: SavedRequest): void {
    const { spec, version } = saved;
    const application = lookUp(this.model.applications, saved.application, "application");
    const unreleased = indexesIn(saved.stage?.unreleased);
    const releasedIndexes = spec.afterEach.length > 0 ? chosenIndexes(spec) : new IndexSet();
    releasedIndexes.deleteAll(unreleased);
    const stage = saved.stage && {
      released: !saved.stage.blocked,
      releasedIndexes,
      outstanding: indexesIn(saved.stage.outstanding),
      owed: saved.stage.uncompleted,
      followed: false,
    };
    const request = createRequest(this.model, { application, spec, gang: null, ofMaster: !saved.ofJob, stage });
    request.open = saved.open + saved.withheld + unreleased.size;
    request.service = version?.name ?? spec.id;
    request.rolling = (version?.roll ?? null) !== null;
    this.#requests.set(saved.ordinal, request);
    if (!saved.dropped) application.requests.set(spec.id, request);
  }

  #containers({ containers }: SavedContainers): void {
    let id = 0;
    for (const { idStep, sharesLaunch, ownLaunch, copied, ...saved } of containers) {
      id += idStep;
      const request = this.#requestOf(saved.request);
      addContainer(this.model, {
        id,
        request,
        index: copied.index,
        node: this.#nodeOf(saved.node),
        key: copied.dismissed ? -id : copied.index,
        position: -1,
        gpus: copied.gpus,
        guaranteed: !copied.opportunistic,
        launched: (sharesLaunch ? request.spec.launch : ownLaunch) !== null,
        promoting: copied.promoting,
        stopping: copied.stopping !== null,
        warnedBy: null,
      });
    }
  }

  #nodeOf(ordinal: number): Node {
    return lookUp(this.#nodes, ordinal, "node");
  }

  #requestOf(ordinal: number): LiveRequest {
    return lookUp(this.#requests, ordinal, "request");
  }
}

function indexesIn(text: string | null | undefined): IndexSet {
  return text ? IndexSet.parse(text) : new IndexSet();
}
