import type { ContainerView } from "../../api/types.js";
import type { Ending } from "../../core/evolve/effects.js";
import type { Application } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { hasRetryAhead, undecidedEndsOf } from "../../core/model/runs.js";
import type { State } from "../../core/model/state.js";
import { containerView, runOf } from "../views/applications.js";
import type { Projection } from "./projection.js";

interface Grant {
  readonly run: number;
  readonly revision: number;
  readonly elapsedMs: number;
  readonly queue: string;
}

/** Stands in where the container's row has its grant already. */
const writtenGrant: Grant = { run: 0, revision: 0, elapsedMs: 0, queue: "" };

interface Entry {
  readonly container: Container;
  readonly grant: Grant;
  /** Of its first unwritten change as a started container. A row that has its start already keeps that. */
  startedElapsedMs: number | null;
  change: number;
  end: {
    readonly ending: Ending;
    readonly revision: number;
    readonly timeMs: number;
    readonly elapsedMs: number;
    retried: boolean;
  } | null;
}

const changing = [
  ...["opportunistic", "launched", "gpus", "ports", "startedAtMs", "endedRevision", "endedAtMs", "endedElapsedMs"],
  ...["endReason", "exitCode", "message", "cpuSeconds", "peakMemoryMiB", "retried", "repeatable", "change"],
];
const upsert = `INSERT INTO containers VALUES (${"?, ".repeat(12 + changing.length)}NULL)
  ON CONFLICT DO UPDATE SET startedElapsedMs = coalesce(startedElapsedMs, excluded.startedElapsedMs),
    ${changing.map((column) => `${column} = excluded.${column}`).join(", ")}`;
const supersede = `UPDATE containers INDEXED BY containers_repeatable SET repeatable = 0, supersededRevision = ?
  WHERE application = ? AND request = ? AND "index" = ? AND repeatable = 1 AND run < ?`;
const markRetried = "UPDATE containers SET retried = 1, repeatable = 1, change = ? WHERE application = ? AND id = ?";

/** Collects changes, so that a container that comes and goes between two writes costs one row, written once. */
export class ContainerRows {
  /** Numbers the changes, with gaps. It is the cursor of those who follow an application. */
  changes: number;
  readonly #projection: Projection;
  readonly #entries = new Map<Container, Entry>();
  readonly #byApplication = new Map<Application, Entry[]>();
  #justEnded: Entry[] = [];
  /** By container, the unwritten ends on which the committer had yet to decide. */
  readonly #undecided = new Map<number, Entry>();
  /** Retries of containers whose end is already written. */
  #lateRetries: [change: number, application: number, id: number][] = [];

  constructor(projection: Projection, changes: number) {
    this.#projection = projection;
    this.changes = changes;
  }

  granted(container: Container, revision: number, elapsedMs: number): void {
    const change = ++this.changes;
    const grant = { run: runOf(container), revision, elapsedMs, queue: container.request.application.queue.path };
    this.#add({ container, grant, startedElapsedMs: null, change, end: null });
  }

  changed(container: Container, elapsedMs: number): Entry {
    const entry =
      this.#entries.get(container) ??
      this.#add({ container, grant: writtenGrant, startedElapsedMs: null, change: 0, end: null });
    if (container.startedAtMs !== null) entry.startedElapsedMs ??= elapsedMs;
    entry.change = ++this.changes;
    return entry;
  }

  ended(container: Container, ending: Ending, { revision, timeMs }: State, elapsedMs: number): void {
    const entry = this.changed(container, elapsedMs);
    entry.end = { ending, revision, timeMs, elapsedMs, retried: false };
    if (container.request.job !== null) this.#justEnded.push(entry);
  }

  /** The committer has decided to run an ended container again. */
  retried(application: Application, id: number): void {
    const entry = this.#undecided.get(id);
    const change = ++this.changes;
    if (entry?.end) {
      entry.end.retried = true;
      entry.change = change;
    } else {
      this.#lateRetries.push([change, application.ordinal, id]);
    }
  }

  /** A retry can be there without a later event: a broken gang has one already, and a batch of format 1 implies it. */
  endEvent(): void {
    if (this.#justEnded.length === 0) return;
    for (const entry of this.#justEnded) {
      const { id, request, index } = entry.container;
      if (undecidedEndsOf(request).has(id)) this.#undecided.set(id, entry);
      else if (entry.end !== null) entry.end.retried = hasRetryAhead(request, index);
    }
    this.#justEnded = [];
  }

  write(): void {
    for (const values of this.#lateRetries) this.#projection.statement(markRetried).run(values);
    const statement = this.#projection.statement(upsert);
    // By application, as the table is ordered.
    for (const { container, grant, startedElapsedMs, change, end } of [...this.#byApplication.values()].flat()) {
      const { request, node, index, gpus, ports } = container;
      const application = request.application.ordinal;
      statement.run(
        application,
        container.id,
        request.ordinal,
        index,
        grant.run,
        grant.revision,
        container.grantedAtMs,
        grant.elapsedMs,
        grant.queue,
        node.name,
        node.spec.host,
        startedElapsedMs,
        Number(container.opportunistic),
        Number(container.launch !== null),
        gpus.length === 0 ? null : JSON.stringify(gpus),
        ports.length === 0 ? null : JSON.stringify(ports),
        container.startedAtMs,
        end?.revision ?? null,
        end?.timeMs ?? null,
        end?.elapsedMs ?? null,
        end?.ending.reason ?? null,
        end?.ending.exitCode ?? null,
        end?.ending.message || null,
        end?.ending.cpuSeconds ?? null,
        end?.ending.peakMemoryMiB ?? null,
        Number(end?.retried ?? false),
        // A member that completed runs again too, if another then fails.
        Number(end !== null && (end.retried || (request.job !== null && request.gang !== null))),
        change,
      );
      if (grant.run > 1) {
        this.#projection.statement(supersede).run(grant.revision, application, request.ordinal, index, grant.run);
      }
    }
  }

  forget(): void {
    this.#entries.clear();
    this.#byApplication.clear();
    this.#undecided.clear();
    this.#lateRetries = [];
  }

  /** The application's changes after the cursor that are not yet written, in order. */
  unwritten(state: State, application: Application, cursor: number): { change: number; view: ContainerView }[] {
    const entries = (this.#byApplication.get(application) ?? []).filter(({ change }) => change > cursor);
    const writtenRun = this.#projection
      .statement("SELECT run FROM containers WHERE application = ? AND id = ?")
      .pluck();
    return entries
      .sort((a, b) => a.change - b.change)
      .map(({ container, grant, change, end }) => {
        const view = containerView(state, container);
        const ending = end && {
          phase: "ENDED" as const,
          pulling: false,
          endedAtMs: end.timeMs,
          endReason: end.ending.reason,
          exitCode: end.ending.exitCode,
          message: end.ending.message,
          cpuSeconds: end.ending.cpuSeconds ?? null,
          peakMemoryMiB: end.ending.peakMemoryMiB ?? null,
          retried: end.retried,
        };
        return {
          change,
          view: { ...view, run: grant.run || Number(writtenRun.get(application.ordinal, view.id)), ...ending },
        };
      });
  }

  #add(entry: Entry): Entry {
    const { application } = entry.container.request;
    this.#entries.set(entry.container, entry);
    if (!this.#byApplication.get(application)?.push(entry)) this.#byApplication.set(application, [entry]);
    return entry;
  }
}
