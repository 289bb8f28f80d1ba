import type { AmountsView, ContainerChanges, ContainerQuery, ContainerView, Page } from "../../api/types.js";
import { present } from "../../core/errors.js";
import type { Request } from "../../core/messages.generated.js";
import { amountsOf } from "../../core/model/amounts.js";
import type { Application } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { amountsView, momentOf } from "../views/amounts.js";
import { containerView } from "../views/applications.js";
import { numberCursor, pageLength, pageOf } from "../views/paging.js";
import type { Projection } from "./projection.js";
import type { Recorder } from "./recorder.js";

export const failureReasons = "('FAILED', 'OUT_OF_MEMORY', 'TIME_LIMIT')";

type AsViewed =
  "id" | "index" | "run" | "node" | "host" | "endReason" | "exitCode" | `${"granted" | "started" | "ended"}AtMs`;

interface Row extends Pick<ContainerView, AsViewed | "cpuSeconds" | "peakMemoryMiB"> {
  readonly request: number;
  readonly opportunistic: number;
  readonly launched: number;
  readonly retried: number;
  readonly gpus: string | null;
  readonly ports: string | null;
  readonly message: string | null;
  readonly endedRevision: number | null;
  readonly change: number;
}

interface Owner {
  readonly key: number;
  readonly id: string;
}

/** One application's containers, live and ended, by id. */
export function listContainers(
  projection: Projection,
  state: State,
  owner: Owner,
  query: ContainerQuery,
): Page<ContainerView> {
  const { node, request, index, live, lastRun, failed } = query;
  const conditions = [
    "application = :application AND id > :after AND grantedRevision <= :revision",
    node !== undefined && "node = :node",
    request !== undefined && "request IN (SELECT key FROM requests WHERE application = :application AND id = :request)",
    index !== undefined && '"index" = :index',
    live && "(endedRevision IS NULL OR endedRevision > :revision)",
    lastRun && "(supersededRevision IS NULL OR supersededRevision > :revision)",
    failed && `endedRevision <= :revision AND endReason IN ${failureReasons}`,
  ];
  const rows = projection.all<Row>(
    `SELECT * FROM containers WHERE ${conditions.filter(Boolean).join(" AND ")} ORDER BY id LIMIT :enough`,
    {
      application: owner.key,
      after: numberCursor(query) ?? 0,
      revision: state.revision,
      enough: pageLength(query.limit) + 1,
      node,
      request,
      index,
    },
  );
  return pageOf(momentOf(state), rows, query, ({ id }) => id, viewer(projection, state, owner));
}

const changedRows =
  "SELECT * FROM containers WHERE application = ? AND change > ? AND change <= ? ORDER BY change LIMIT ?";

type Changes = Pick<ContainerChanges, "containers" | "cursor" | "more">;

/** Those whose latest change comes after the cursor. */
export function changedContainers(
  projection: Projection,
  { state, containers }: Recorder,
  owner: Owner,
  cursor: number,
  limit: number,
): Changes {
  const rows = projection.all<Row>(changedRows, owner.key, cursor, containers.changes, limit + 1);
  const shown = rows.slice(0, limit);
  return {
    containers: shown.map(viewer(projection, state, owner)),
    cursor: shown.at(-1)?.change ?? cursor,
    more: rows.length > limit,
  };
}

/**
 * The same for a live application, without a write: a follower asks after nearly every batch, and a transaction for
 * each would cost ten times the recording. Null if the follower is so far behind that rows are needed.
 */
export function recentlyChangedContainers(
  projection: Projection,
  { state, containers }: Recorder,
  application: Application,
  cursor: number,
  limit: number,
): Changes | null {
  if (projection.statement(changedRows).get(application.ordinal, cursor, Infinity, 1) !== undefined) return null;
  const changes = containers.unwritten(state, application, cursor);
  const shown = changes.slice(0, limit);
  return {
    containers: shown.map(({ view }) => view),
    cursor: shown.at(-1)?.change ?? cursor,
    more: changes.length > limit,
  };
}

/** A row shows a container's end. Until then the state knows better. */
function viewer(projection: Projection, state: State, owner: Owner): (row: Row) => ContainerView {
  const requests = new Map<number, { id: string; role: string; size: AmountsView }>();
  const requestOf = (key: number): { id: string; role: string; size: AmountsView } => {
    const sql = `SELECT id, specs.spec FROM requests JOIN specs ON specs.key = requests.spec
      WHERE application = ? AND requests.key = ?`;
    const { id, spec } = present(projection.one<{ id: string; spec: string }>(sql, owner.key, key), "a request's row");
    const { role, size }: Request = JSON.parse(spec);
    const request = { id, role: role ?? id, size: amountsView(amountsOf(size)) };
    requests.set(key, request);
    return request;
  };
  return (row) => {
    if (row.endedRevision === null || row.endedRevision > state.revision) {
      return { ...containerView(state, present(state.containers.get(row.id), "a live container")), run: row.run };
    }
    const request = requests.get(row.request) ?? requestOf(row.request);
    return {
      id: row.id,
      application: owner.id,
      request: request.id,
      role: request.role,
      index: row.index,
      run: row.run,
      node: row.node,
      host: row.host,
      execution: row.opportunistic ? "OPPORTUNISTIC" : "GUARANTEED",
      phase: "ENDED",
      launched: row.launched === 1,
      pulling: false,
      size: request.size,
      gpus: JSON.parse(row.gpus ?? "[]"),
      ports: JSON.parse(row.ports ?? "[]"),
      grantedAtMs: row.grantedAtMs,
      startedAtMs: row.startedAtMs,
      endedAtMs: row.endedAtMs,
      preemptedAtMs: null,
      endReason: row.endReason,
      exitCode: row.exitCode,
      message: row.message ?? "",
      cpuSeconds: row.cpuSeconds,
      peakMemoryMiB: row.peakMemoryMiB,
      retried: row.retried === 1,
    };
  };
}
