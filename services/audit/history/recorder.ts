import type { Effects } from "../../core/effects.js";
import { present } from "../../core/errors.js";
import { endBatch } from "../../core/evolve/evolve.js";
import { requestOf } from "../../core/evolve/requests.js";
import type { Batch, Event, Placement, RequestsAdded } from "../../core/messages.generated.js";
import { beginReplay } from "../../core/replay.js";
import type { Application, LiveRequest, State } from "../../core/state.js";
import { searchText } from "./applications.js";
import { ContainerRows } from "./container-rows.js";
import { Ledger } from "./ledger.js";
import type { Projection } from "./projection.js";
import { TermWriter } from "./terms.js";
import { batchRow } from "./timeline.js";

/** Bounds the memory of what is not yet written, and the time that one write takes. */
const mostUnwrittenEvents = 50_000;

/** Folds the log into a state, and writes down what the state forgets. */
export class Recorder {
  readonly state: State;
  readonly #projection: Projection;
  readonly #terms: TermWriter;
  readonly containers: ContainerRows;
  readonly #ledger: Ledger;
  /** Statements that wait for the next write, in order. */
  #rows: [sql: string, ...values: unknown[]][] = [];
  readonly #specs = new Map<string, number>();
  readonly #openCounts = new Map<LiveRequest, number>();
  #open = 0;
  #grants: number;
  #elapsedMs: number;
  #unwrittenEvents = 0;

  /** The projection must have reached the state's revision. */
  constructor(projection: Projection, state: State) {
    const { grants = 0, changes = 0, elapsedMs = 0 } = batchRow(projection, state.revision) ?? {};
    this.state = state;
    this.#projection = projection;
    this.#terms = new TermWriter(projection);
    this.containers = new ContainerRows(projection, changes);
    this.#ledger = new Ledger(projection, state.revision);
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
    const applyEvent = beginReplay(state, batch, this.#effects);
    this.#terms.beginBatch(batch.revision);
    let position = 0;
    for (const event of batch.events) {
      const plain = this.#record(event, position++, applyEvent);
      this.containers.endEvent();
      this.#terms.endEvent(event, plain);
    }
    endBatch(state, batch.offsets, hash);
    this.#terms.endBatch();
    this.#ledger.endBatch(batch.revision, this.#elapsedMs);
    this.#rows.push([
      "INSERT OR IGNORE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...[
        batch.revision,
        batch.timeMs,
        this.#elapsedMs,
        this.#grants,
        this.containers.changes,
        state.containers.size,
        this.#open,
      ],
      ...[state.root.used, state.total].flatMap(({ cpuMilli, memoryMiB, gpuMilli }) => [cpuMilli, memoryMiB, gpuMilli]),
    ]);
    this.#unwrittenEvents += batch.events.length + 1;
  }

  write(): void {
    if (this.#unwrittenEvents === 0) return;
    this.#projection.advance(this.state, (written) => {
      for (const [sql, ...values] of this.#rows) this.#projection.statement(sql).run(values);
      this.containers.write();
      this.#terms.write(written);
      this.#ledger.write(written);
    });
    this.#rows = [];
    this.#specs.clear();
    this.containers.forget();
    this.#terms.forget();
    this.#ledger.forget();
    this.#unwrittenEvents = 0;
  }

  readonly #effects: Effects = {
    granted: (container) => {
      this.#grants++;
      this.containers.granted(container, this.state.revision);
      this.#ledger.count(container, 1);
      this.#terms.touchNode(container.node);
    },
    changed: (container) => {
      this.containers.changed(container);
      this.#terms.touchApplication(container.request.application);
      this.#terms.touchNode(container.node);
    },
    ended: (container, ending) => {
      this.containers.ended(container, ending, this.state);
      this.#ledger.count(container, -1);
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

  /** Applies the event, with the application that it is about as its first subject. Returns whether it is plain. */
  #record(event: Event, position: number, applyEvent: (event: Event) => void): boolean {
    const { state } = this;
    switch (event.type) {
      case "ContainerEnded":
      case "ContainersStopped":
      case "ContainerLaunched":
        applyEvent(event);
        return true;
      case "ContainerStarted":
      case "ContainerPromoted":
      case "ContainerDemoted": {
        const container = present(state.containers.get(event.container), "an event's container");
        const moves = container.opportunistic || event.type === "ContainerDemoted";
        if (moves) this.#ledger.count(container, -1);
        applyEvent(event);
        if (moves) this.#ledger.count(container, 1);
        return true;
      }
      case "RoomReserved":
      case "PreemptionWarned":
        for (const placement of event.room) this.#touchPlacement(placement);
        break;
      case "PreemptionLapsed":
        this.#touch(state.preemptions.get(event.preemption)?.request.application.id, undefined);
        break;
      case "RequestWaits":
        this.#touch(event.wait.application, undefined);
        break;
      case "ProposalAnswered":
        for (const { application } of event.refusals) this.#touch(application, undefined);
        break;
      case "RetryScheduled":
        this.containers.retried(requestOf(state, event).application, event.container);
        break;
      case "GangBroken": {
        const { application, undecided } = requestOf(state, event);
        if (event.retry !== null) for (const id of undecided?.keys() ?? []) this.containers.retried(application, id);
        break;
      }
      case "RequestRejected": {
        const { application, ordinal } = requestOf(state, event);
        this.#rows.push([
          "INSERT OR IGNORE INTO rejections VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
          ...[application.ordinal, state.revision, position, ordinal, event.count, event.reason, event.message],
          state.timeMs,
        ]);
        break;
      }
    }
    const { application: id, node: name } = event as { application?: string; node?: string };
    this.#touch(id, name);
    if (event.type === "RequestsAdded") this.#addRequests(event);
    applyEvent(event);
    if (event.type === "ApplicationOpened")
      this.#addApplication(present(state.applications.get(event.application), "it"));
    if (event.type === "NodeJoined") {
      const node = present(state.nodes.get(event.node), "the node");
      this.#terms.touchNode(node);
      this.#rows.push(["INSERT OR IGNORE INTO nodes VALUES (?, ?)", node.ordinal, node.name]);
    }
    return event.type === "ContainersGranted" || event.type === "RequestsAdded" || event.type === "ProposalAnswered";
  }

  #touch(id: string | undefined, name: string | undefined): void {
    const application = id === undefined ? undefined : this.state.applications.get(id);
    const node = name === undefined ? undefined : this.state.nodes.get(name);
    if (application !== undefined) this.#terms.touchApplication(application);
    if (node !== undefined) this.#terms.touchNode(node);
  }

  #touchPlacement({ application, nodes }: Placement): void {
    for (const node of nodes) this.#touch(application, node);
  }

  #addApplication(application: Application): void {
    const { ordinal, id, user, settings, timeoutMs } = application;
    const { name, queue, priority, tags } = settings;
    this.#terms.touchApplication(application);
    this.#rows.push([
      "INSERT OR IGNORE INTO applications VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, NULL, NULL, NULL, NULL, '')",
      ...[ordinal, id, name || id, user, queue, priority, JSON.stringify(tags), timeoutMs === null ? "JOB" : "MASTER"],
      ...[searchText(application), this.state.revision, this.state.timeMs],
    ]);
  }

  /** Before the fold, which numbers them in order and may at once forget one that wants nothing. */
  #addRequests({ application: id, requests }: RequestsAdded): void {
    const { ordinal } = present(this.state.applications.get(id), "an event's application");
    let key = this.state.nextOrdinal;
    for (const request of requests) {
      const spec = JSON.stringify({ ...request, id: "" });
      if (!this.#specs.has(spec)) {
        this.#specs.set(spec, key);
        this.#rows.push(["INSERT OR IGNORE INTO specs VALUES (?, ?)", key, spec]);
      }
      this.#rows.push([
        "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?)",
        ...[ordinal, key++, request.id, this.#specs.get(spec), this.state.revision],
      ]);
    }
  }

  #countOpen(request: LiveRequest): void {
    this.#open += request.open - (this.#openCounts.get(request) ?? 0);
    if (request.open === 0) this.#openCounts.delete(request);
    else this.#openCounts.set(request, request.open);
  }
}
