import { setImmediate } from "node:timers/promises";
import type { EndReason, Request } from "../../core/messages.generated.js";
import type { ApplicationRow } from "../history/applications.js";
import type { Projection } from "../history/projection.js";
import type { Instant } from "../history/timeline.js";
import { type NodeDescription, NodeDescriptions } from "./node-descriptions.js";

/** So many rows are read before other work gets a turn. */
const pageRows = 1_000;

export interface Period {
  readonly from: Instant;
  readonly to: Instant;
  /** The last revision that is known. The history file may be ahead of it. */
  readonly head: number;
}

export type Owner = Omit<ApplicationRow, "settings" | "message" | "attempt">;

interface ContainerRow {
  readonly id: number;
  readonly request: string;
  readonly spec: number;
  readonly index: number;
  readonly run: number;
  readonly queue: string;
  readonly node: string;
  readonly opportunistic: number;
  readonly grantedRevision: number;
  readonly grantedAtMs: number;
  readonly grantedElapsedMs: number;
  readonly startedAtMs: number | null;
  readonly startedElapsedMs: number | null;
  readonly endedRevision: number | null;
  readonly endedAtMs: number | null;
  readonly endedElapsedMs: number | null;
  readonly endReason: EndReason | null;
  readonly exitCode: number | null;
  readonly retried: number;
  readonly cpuSeconds: number | null;
  readonly peakMemoryMiB: number | null;
}

/** A promotion or a demotion. */
interface Switch {
  readonly container: number;
  readonly elapsedMs: number;
  readonly wasOpportunistic: number;
}

/** One container, with the time within a period that counts as usage. */
export interface Run {
  readonly owner: Owner;
  readonly container: ContainerRow;
  readonly ended: boolean;
  readonly size: Request["size"];
  /** As it was at the grant. */
  readonly node: NodeDescription;
  readonly guaranteedMs: number;
  readonly opportunisticMs: number;
}

const applicationsPage = `
  SELECT key, id, name, user, queue, priority, tags, kind, openedAtMs,
    iif(finishedRevision <= :head, finishedAtMs, NULL) AS finishedAtMs,
    iif(finishedRevision <= :head, outcome, NULL) AS outcome,
    iif(finishedRevision <= :head, exitCode, NULL) AS exitCode
  FROM applications WHERE key > :after AND openedRevision <= :to AND (finishedRevision IS NULL OR finishedRevision > :from)
  ORDER BY key LIMIT ${pageRows}`;

const containersPage = `
  SELECT containers.id, requests.id AS request, spec, "index", run, queue, node, opportunistic, grantedRevision,
    grantedAtMs, grantedElapsedMs, startedAtMs, startedElapsedMs, endedRevision, endedAtMs, endedElapsedMs, endReason,
    exitCode, retried, cpuSeconds, peakMemoryMiB
  FROM containers CROSS JOIN requests ON requests.application = containers.application AND key = containers.request
  WHERE containers.application = :application AND containers.id > :after
    AND grantedRevision <= :to AND (endedRevision IS NULL OR endedRevision > :from)
  ORDER BY containers.id LIMIT ${pageRows}`;

const switchesPage = `SELECT container, elapsedMs, wasOpportunistic FROM switches
  WHERE application = ? AND container BETWEEN ? AND ? ORDER BY container, revision, position`;

/**
 * Reads what existed at some time in a period, oldest application first. Its memory does not grow with the number of
 * containers, and a gateway goes on answering meanwhile.
 */
export class RunReader {
  readonly #projection: Projection;
  readonly #period: Period;
  readonly #nodes: NodeDescriptions;
  #rowsThisTurn = 0;

  constructor(projection: Projection, period: Period) {
    this.#projection = projection;
    this.#period = period;
    this.#nodes = new NodeDescriptions(projection);
  }

  async *applications(): AsyncGenerator<Owner> {
    for await (const page of this.#pages<Owner>(applicationsPage, {}, ({ key }) => key)) yield* page;
  }

  /** In pages. */
  async *runsOf(owner: Owner): AsyncGenerator<Run[]> {
    const pages = this.#pages<ContainerRow>(containersPage, { application: owner.key }, ({ id }) => id);
    for await (const page of pages) {
      const switches = new Map<number, Switch[]>();
      for (const each of this.#projection.all<Switch>(switchesPage, owner.key, page[0]?.id, page.at(-1)?.id)) {
        if (!switches.get(each.container)?.push(each)) switches.set(each.container, [each]);
      }
      const sizes = new Map([...new Set(page.map(({ spec }) => spec))].map((spec) => [spec, this.#sizeOf(spec)]));
      yield page.map((container) => ({
        owner,
        container,
        ended: container.endedRevision !== null && container.endedRevision <= this.#period.head,
        size: sizes.get(container.spec) as Request["size"],
        node: this.#nodes.at(container.node, container.grantedRevision),
        ...chargedTime(container, switches.get(container.id) ?? [], this.#period),
      }));
    }
  }

  #sizeOf(spec: number): Request["size"] {
    return JSON.parse(
      this.#projection.statement("SELECT spec -> 'size' FROM specs WHERE key = ?").pluck().get(spec) as string,
    );
  }

  async *#pages<Row>(sql: string, values: object, keyOf: (row: Row) => number): AsyncGenerator<Row[]> {
    const { from, to, head } = this.#period;
    for (let after = -1; ; ) {
      if (this.#rowsThisTurn >= pageRows) {
        this.#rowsThisTurn = 0;
        await setImmediate();
      }
      const rows = this.#projection.all<Row>(sql, { ...values, after, from: from.revision, to: to.revision, head });
      this.#rowsThisTurn += rows.length + 1;
      const last = rows.at(-1);
      if (last !== undefined) yield rows;
      if (last === undefined || rows.length < pageRows) return;
      after = keyOf(last);
    }
  }
}

/** By the rule of the running totals: guaranteed time counts from the grant, and opportunistic time from the start. */
function chargedTime(
  { opportunistic, grantedElapsedMs, startedElapsedMs, endedElapsedMs }: ContainerRow,
  switches: readonly Switch[],
  { from, to }: Period,
): Pick<Run, "guaranteedMs" | "opportunisticMs"> {
  const charged = { guaranteedMs: 0, opportunisticMs: 0 };
  const end = { elapsedMs: endedElapsedMs ?? Infinity, wasOpportunistic: opportunistic };
  let sinceMs = Math.max(grantedElapsedMs, from.elapsedMs);
  for (const { elapsedMs, wasOpportunistic } of [...switches, end]) {
    const untilMs = Math.min(elapsedMs, to.elapsedMs);
    if (!wasOpportunistic) charged.guaranteedMs += Math.max(0, untilMs - sinceMs);
    else charged.opportunisticMs += Math.max(0, untilMs - Math.max(sinceMs, startedElapsedMs ?? Infinity));
    sinceMs = Math.max(sinceMs, elapsedMs);
  }
  return charged;
}
