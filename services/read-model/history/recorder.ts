import { applicationOf } from "../../core/evolve/applications.js";
import { containerOf } from "../../core/evolve/containers.js";
import type { Effects } from "../../core/evolve/effects.js";
import { endBatch } from "../../core/evolve/evolve.js";
import { nodeOf } from "../../core/evolve/nodes.js";
import { requestOf } from "../../core/evolve/requests.js";
import type {
  ApplicationRedacted,
  Batch,
  Event,
  GangBroken,
  Request,
  RequestRejected,
  RequestSkipped,
  RequestsAdded,
  RetryScheduled,
} from "../../core/messages.generated.js";
import type { Application, LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { Node } from "../../core/model/nodes.js";
import { undecidedEndsOf } from "../../core/model/runs.js";
import type { State } from "../../core/model/state.js";
import { declaredIdOf, isCurrent } from "../../core/model/versions.js";
import { sumOfPools } from "../../core/queues/pools.js";
import { beginReplay } from "../../core/replay.js";
import { checkpointOf } from "../../platform/log/read.js";
import { type LoadOptions, replayState } from "../../platform/log/snapshots.js";
import type { Store } from "../../platform/store/store.js";
import { searchText } from "./applications.js";
import { changedRows } from "./changes.js";
import { ContainerRows } from "./container-rows.js";
import { eraseApplications } from "./erase.js";
import type { Projection } from "./projection.js";
import { touchSubjects } from "./subjects.js";
import { TermWriter } from "./terms.js";
import { batchRow } from "./timeline.js";
import { UsageTotals } from "./usage.js";

/** Bounds the memory of what is not yet written, and the time that one write takes. */
const mostUnwrittenEvents = 50_000;

/**
 * A batch's changes are numbered from its revision times this, unless the batches before have gone past that. So files
 * that were built from different checkpoints give the same cursors.
 */
const changesPerRevision = 4096;

/** Folds the log into a state, and writes down what the state forgets. */
export class Recorder {
  readonly state: State;
  readonly #projection: Projection;
  readonly #terms: TermWriter;
  readonly containers: ContainerRows;
  readonly #usage: UsageTotals;
  /** Statements that wait for the next write, in order. */
  #rows: [sql: string, ...values: unknown[]][] = [];
  #redactions: [event: ApplicationRedacted, revision: number][] = [];
  readonly #specs = new Map<string, number>();
  readonly #openCounts = new Map<LiveRequest, number>();
  #open = 0;
  #grants: number;
  #elapsedMs: number;
  #unwrittenEvents = 0;

  /** Goes on from where the projection ends. An empty one starts where the log does. */
  static async open(projection: Projection, store: Store, log: LoadOptions["log"]): Promise<Recorder> {
    const written = projection.position.revision;
    const state = await replayState(store, { atMost: written || (await checkpointOf(store)), log });
    const recorder = new Recorder(projection, state);
    if (written < state.revision) recorder.#recordCheckpoint();
    return recorder;
  }

  private constructor(projection: Projection, state: State) {
    const { grants = 0, changes = 0, elapsedMs = 0 } = batchRow(projection, state.revision) ?? {};
    this.state = state;
    this.#projection = projection;
    this.#terms = new TermWriter(projection);
    this.containers = new ContainerRows(projection, changes);
    this.#usage = new UsageTotals(projection, state.revision);
    this.#grants = grants;
    this.#elapsedMs = elapsedMs;
    for (const { waiting } of state.applications.values()) for (const request of waiting) this.#countOpen(request);
    projection.beforeRead = () => this.write();
  }

  /** Whether the batch just applied touched the application. Ask before anything reads the projection. */
  touched(application: string): boolean {
    return this.#terms.latestHas(`application:${application}`);
  }

  apply(batch: Batch, hash: Uint8Array): void {
    const { state } = this;
    if (this.#unwrittenEvents >= mostUnwrittenEvents) this.write();
    // The cluster's clock stands still while there is no leader, and containers run on.
    const leaderless = batch.epoch === state.epoch ? 0 : batch.timeMs - state.timeMs;
    if (state.revision > 0) this.#elapsedMs += Math.max(batch.clockMs - state.clockMs, leaderless);
    this.containers.changes = Math.max(this.containers.changes, batch.revision * changesPerRevision);
    const applyEvent = beginReplay(state, batch, this.#effects);
    this.#terms.beginBatch(batch.revision);
    let position = 0;
    for (const event of batch.events) {
      this.#record(event, position++, applyEvent);
      this.containers.endEvent();
      this.#terms.endEvent(event);
    }
    endBatch(state, batch.offsets, hash);
    this.#terms.endBatch();
    this.#endRevision(batch.events.length);
  }

  /** What is live at the checkpoint counts as having come with it. */
  #recordCheckpoint(): void {
    const { state } = this;
    for (const node of state.nodes.values()) {
      this.#addNode(node);
      this.#addDescription(node);
    }
    for (const application of state.applications.values()) {
      this.#addApplication(application);
      for (const request of application.requests.values()) {
        const declaredId = request.job !== null && isCurrent(request) ? declaredIdOf(request) : null;
        this.#addRequest(application, request.ordinal, request.spec, declaredId);
      }
    }
    for (const container of state.containers) {
      this.containers.granted(container, state.revision, this.#elapsedMs);
      this.containers.changed(container, this.#elapsedMs);
      this.#usage.count(container, 1);
    }
    this.#rows.push(["UPDATE progress SET checkpoint = ?, trimmed = ?", state.revision, state.revision]);
    this.#endRevision(0);
    this.write();
  }

  #endRevision(events: number): void {
    const { state } = this;
    this.#usage.endBatch(state.revision, this.#elapsedMs);
    this.#rows.push([
      "INSERT OR IGNORE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...[
        state.revision,
        state.timeMs,
        this.#elapsedMs,
        this.#grants,
        this.containers.changes,
        state.containers.size,
        this.#open,
      ],
      ...[sumOfPools(state, "used"), sumOfPools(state, "total")].flatMap(({ cpuMilli, memoryMiB, gpuMilli }) => [
        cpuMilli,
        memoryMiB,
        gpuMilli,
      ]),
    ]);
    this.#unwrittenEvents += events + 1;
  }

  write(): void {
    if (this.#unwrittenEvents === 0) return;
    this.#projection.advance(this.state, (written) => {
      for (const [sql, ...values] of this.#rows) this.#projection.statement(sql).run(values);
      this.containers.write();
      this.#terms.write(written);
      this.#usage.write(written);
      for (const [event, revision] of this.#redactions) eraseApplications(this.#projection, event, revision);
    });
    this.#rows = [];
    this.#redactions = [];
    this.#specs.clear();
    this.containers.forget();
    this.#terms.forget();
    this.#usage.forget();
    this.#unwrittenEvents = 0;
  }

  readonly #effects: Effects = {
    granted: (container) => {
      this.#grants++;
      this.containers.granted(container, this.state.revision, this.#elapsedMs);
      this.#usage.count(container, 1);
      this.#terms.touchNode(container.node);
    },
    changed: (container) => {
      this.containers.changed(container, this.#elapsedMs);
      this.#terms.touchApplication(container.request.application);
      this.#terms.touchNode(container.node);
    },
    ended: (container, ending) => {
      this.containers.ended(container, ending, this.state, this.#elapsedMs);
      this.#usage.count(container, -1);
      this.#terms.touchApplication(container.request.application);
      this.#terms.touchNode(container.node);
    },
    demand: (request) => this.#countOpen(request),
    finished: ({ ordinal, attempt }, { outcome, exitCode, message }) => {
      this.#rows.push([
        `UPDATE applications SET attempt = ?, finishedRevision = ?, finishedAtMs = ?, outcome = ?, exitCode = ?,
          message = ? WHERE key = ?`,
        ...[attempt, this.state.revision, this.state.timeMs, outcome, exitCode, message, ordinal],
      ]);
    },
  };

  /** Applies the event, and writes the rows that it adds. Its own subjects come before those that the effects name. */
  #record(event: Event, position: number, applyEvent: (event: Event) => void): void {
    const { state } = this;
    touchSubjects(state, event, this.#terms);
    if (event.type === "RequestsAdded") this.#addRequests(event);
    else if (event.type === "RequestRejected") this.#addRejection(event, position);
    else if (event.type === "RequestSkipped") this.#addSkip(event, position);
    else if (event.type === "RetryScheduled" || event.type === "GangBroken") this.#markRetried(event);
    else if (event.type === "ContainerPromoted" || event.type === "ContainerDemoted") {
      this.#addSwitch(containerOf(state, event.container), position);
    }
    if (event.type === "ApplicationRedacted") this.#redactions.push([event, state.revision]);
    const moved = changingAccount(state, event);
    if (moved !== null) this.#usage.count(moved, -1);

    applyEvent(event);

    if (moved !== null) this.#usage.count(moved, 1);
    for (const row of changedRows(state, event)) this.#rows.push(row);
    if (event.type === "ApplicationUpdated") this.#usage.queueChanged(applicationOf(state, event.application));
    if (event.type === "ApplicationOpened") {
      this.#terms.touchApplication(applicationOf(state, event.application));
      this.#addApplication(applicationOf(state, event.application));
    } else if (event.type === "NodeJoined") {
      this.#terms.touchNode(nodeOf(state, event.node));
      this.#addNode(nodeOf(state, event.node));
    }
    if (event.type === "NodeJoined" || event.type === "NodeChanged") this.#addDescription(nodeOf(state, event.node));
  }

  #addDescription({ name, spec, attributes }: Node): void {
    const values = [name, this.state.revision, spec.pool, JSON.stringify(Object.fromEntries(attributes))];
    this.#rows.push(["INSERT OR REPLACE INTO descriptions VALUES (?, ?, ?, ?)", ...values]);
  }

  #addSwitch({ id, request, opportunistic }: Container, position: number): void {
    this.#rows.push([
      "INSERT OR IGNORE INTO switches VALUES (?, ?, ?, ?, ?, ?)",
      ...[request.application.ordinal, id, this.state.revision, position, this.#elapsedMs, Number(opportunistic)],
    ]);
  }

  #addNode(node: Node): void {
    this.#rows.push(["INSERT OR IGNORE INTO nodes VALUES (?, ?)", node.ordinal, node.name]);
  }

  #addRejection(event: RequestRejected, position: number): void {
    const { revision, timeMs } = this.state;
    const { application, ordinal } = requestOf(this.state, event);
    this.#rows.push([
      "INSERT OR IGNORE INTO rejections VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      ...[application.ordinal, revision, position, ordinal, event.count, event.reason, event.message, timeMs],
    ]);
  }

  #addSkip(event: RequestSkipped, position: number): void {
    const { application, ordinal } = requestOf(this.state, event);
    const values = [application.ordinal, this.state.revision, position, ordinal, event.count];
    this.#rows.push(["INSERT OR IGNORE INTO skips VALUES (?, ?, ?, ?, ?)", ...values]);
  }

  #markRetried(event: RetryScheduled | GangBroken): void {
    if (event.retry === null) return;
    const request = requestOf(this.state, event);
    const ended = event.type === "RetryScheduled" ? [event.container] : undecidedEndsOf(request).keys();
    for (const id of ended) this.containers.retried(request.application, id);
  }

  #addApplication(application: Application): void {
    const { ordinal, id, user, settings } = application;
    const { name, queue, priority, tags } = settings;
    const kind = application.kind.type === "master" ? "MASTER" : "JOB";
    this.#rows.push([
      "INSERT OR IGNORE INTO applications VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, NULL, NULL, NULL, NULL, '')",
      ...[ordinal, id, name || id, user, queue, priority, JSON.stringify(tags), kind],
      ...[searchText(application), JSON.stringify(settings), this.state.revision, application.openedAtMs],
    ]);
  }

  /** Before the fold, which numbers them in order, and in format 1 may at once forget one that wants nothing. */
  #addRequests({ application: id, requests }: RequestsAdded): void {
    const application = applicationOf(this.state, id);
    let key = this.state.nextOrdinal;
    for (const request of requests) {
      this.#addRequest(application, key++, request, application.kind.type === "job" ? request.id : null);
    }
  }

  #addRequest({ ordinal }: Application, key: number, request: Request, declaredId: string | null): void {
    const spec = JSON.stringify({ ...request, id: "" });
    if (!this.#specs.has(spec)) {
      this.#specs.set(spec, key);
      this.#rows.push(["INSERT OR IGNORE INTO specs VALUES (?, ?)", key, spec]);
    }
    this.#rows.push([
      "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?)",
      ...[ordinal, key, request.id, this.#specs.get(spec), this.state.revision, declaredId],
    ]);
  }

  #countOpen(request: LiveRequest): void {
    this.#open += request.open - (this.#openCounts.get(request) ?? 0);
    if (request.open === 0) this.#openCounts.delete(request);
    else this.#openCounts.set(request, request.open);
  }
}

/** The container whose usage the event moves to another account, or begins to count. */
function changingAccount(state: State, event: Event): Container | null {
  if (event.type === "ContainerDemoted") return containerOf(state, event.container);
  if (event.type !== "ContainerStarted" && event.type !== "ContainerPromoted") return null;
  const container = containerOf(state, event.container);
  return container.opportunistic ? container : null;
}
