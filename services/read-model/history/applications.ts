import type {
  ApplicationQuery,
  ApplicationSummary,
  ApplicationView,
  Page,
  RejectionView,
  RequestView,
} from "../../api/types.js";
import type { Request } from "../../core/messages.generated.js";
import { nothing } from "../../core/model/amounts.js";
import type { Application } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { indexesOf } from "../../core/model/withholding.js";
import { amountsView, momentOf } from "../views/amounts.js";
import { applicationSummary, queuedOf, retryingOf } from "../views/applications.js";
import { numberCursor, oneOf, pageLength, pageOf } from "../views/paging.js";
import { requestFor, serviceFor, type Viewer } from "../views/privacy.js";
import { serviceView } from "../views/services.js";
import { originView, withheldOf } from "../views/withheld.js";
import { failureReasons } from "./containers.js";
import type { Projection } from "./projection.js";
import { applicationTerms, queueTerm } from "./terms.js";

export const mostRequestsShown = 1_000;
export const mostRejectionsShown = 100;

const liveStates = ["LIVE", "WAITING", "HELD", "RUNNING", "CRASHING", "STOPPING"] as const;
const states = [...liveStates, "FINISHED", "SUCCEEDED", "FAILED", "KILLED"] as const;

type Unstored =
  "state" | "open" | "withheld" | "live" | "queued" | "retrying" | "used" | "rerunOf" | "runOf" | "schedule";

export interface ApplicationRow extends Omit<ApplicationSummary, "tags" | Unstored> {
  readonly key: number;
  /** These two are JSON. */
  readonly tags: string;
  readonly settings: string;
  readonly attempt: number;
  readonly openedRevision: number;
}

/** An id can be used again. It then means the latest application so far. */
export function findApplication(projection: Projection, id: string, revision: number): ApplicationRow | undefined {
  const sql = "SELECT * FROM applications WHERE id = ? AND openedRevision <= ? ORDER BY key DESC LIMIT 1";
  return projection.one(sql, id, revision);
}

export function summaryOf(state: State, row: ApplicationRow): ApplicationSummary {
  const application = state.applications.get(row.id);
  if (application?.ordinal === row.key) return applicationSummary(application);
  const { id, name, user, queue, priority, kind, outcome, exitCode, message, openedAtMs, finishedAtMs } = row;
  const settings = { id, name, user, queue, priority, tags: JSON.parse(row.tags), kind };
  const end = { outcome, exitCode, message, openedAtMs, finishedAtMs };
  const idle = { open: 0, withheld: 0, live: 0, queued: 0, retrying: 0, used: amountsView(nothing()) };
  return { ...settings, state: "FINISHED", ...end, ...idle, ...originView(JSON.parse(row.settings), null) };
}

/** SQLite's own `lower` knows only ASCII. */
export function searchText({ id, user, settings }: Application): string {
  return [id, settings.name, user, settings.queue, ...settings.tags].join("\n").toLowerCase();
}

export function asksForLiveOnly({ state }: ApplicationQuery): boolean {
  return liveStates.some((each) => each === state?.trim().toUpperCase());
}

/** Newest first. The projection is needed unless the query asks for live ones only. */
export function listApplications(
  projection: Projection | null,
  state: State,
  query: ApplicationQuery,
): Page<ApplicationSummary> {
  const wanted = query.state === undefined ? null : oneOf("an application's state", query.state, states);
  const before = numberCursor(query) ?? Number.MAX_SAFE_INTEGER;
  const search = query.search?.trim().toLowerCase() || null;
  const queue = query.queue === undefined ? null : queueTerm(query.queue);
  const found: { key: number; summary: ApplicationSummary }[] = [];
  const enough = pageLength(query.limit) + 1;

  for (const application of [...state.applications.values()].reverse()) {
    const { ordinal: key, id, user, settings } = application;
    if (found.length === enough || (wanted !== null && !asksForLiveOnly(query))) break;
    if (key >= before || (query.user ?? user) !== user) continue;
    if (queue !== null && !applicationTerms(id, user, settings.queue).includes(queue)) continue;
    if (search !== null && !searchText(application).includes(search)) continue;
    const summary = applicationSummary(application);
    if (wanted === null || wanted === "LIVE" || wanted === summary.state) found.push({ key, summary });
  }

  const sql = `SELECT * FROM applications WHERE key < :before AND finishedRevision <= :revision
    ${query.user === undefined ? "" : "AND user = :user"}
    AND (:outcome IS NULL OR outcome = :outcome) AND (:queue IS NULL OR instr('.' || queue || '.', :queue))
    AND (:search IS NULL OR instr(searchText, :search)) ORDER BY key DESC LIMIT :enough`;
  const values = {
    before,
    revision: state.revision,
    user: query.user,
    outcome: wanted === "FINISHED" ? null : wanted,
    queue: queue && `.${queue.slice("queue:".length)}.`,
    search,
    enough,
  };
  for (const row of projection?.all<ApplicationRow>(sql, values) ?? []) {
    found.push({ key: row.key, summary: summaryOf(state, row) });
  }
  found.sort((a, b) => b.key - a.key);
  return pageOf(
    momentOf(state),
    found,
    query,
    ({ key }) => key,
    ({ summary }) => summary,
  );
}

export function applicationView(
  projection: Projection,
  state: State,
  row: ApplicationRow,
  viewer: Viewer,
): ApplicationView {
  const application = state.applications.get(row.id);
  const values = { application: row.key, revision: state.revision };
  const busy = [...(application?.requests.values() ?? [])].filter(({ open, containers }) => open + containers.size > 0);
  const rows = projection.all<{ key: number; id: string; spec: string; total: number }>(
    `SELECT shown.key, id, specs.spec, total FROM (
      SELECT key, id, spec, count(*) OVER () AS total FROM requests
      WHERE application = :application AND revision <= :revision
      ORDER BY key IN (SELECT value FROM json_each(:busy)) DESC, key DESC LIMIT ${mostRequestsShown}
    ) AS shown JOIN specs ON specs.key = shown.spec ORDER BY shown.key`,
    { ...values, busy: JSON.stringify(busy.slice(0, mostRequestsShown).map(({ ordinal }) => ordinal)) },
  );
  type Tally = { request: number; succeeded?: number; failed?: number; rejected?: number; skipped?: number };
  const tally = (sql: string): Map<number, Tally> =>
    new Map(projection.all<Tally>(sql, values).map((counts) => [counts.request, counts]));
  const ends =
    tally(`SELECT request, sum(endReason = 'COMPLETED') AS succeeded, sum(endReason IN ${failureReasons}) AS failed
    FROM containers WHERE application = :application AND endedRevision <= :revision AND NOT retried
    AND (supersededRevision IS NULL OR supersededRevision > :revision) GROUP BY request`);
  const rejected = tally(`SELECT request, sum(count) AS rejected FROM rejections
    WHERE application = :application AND revision <= :revision GROUP BY request`);
  const skipped = tally(`SELECT request, sum(count) AS skipped FROM skips
    WHERE application = :application AND revision <= :revision GROUP BY request`);
  const requests = rows.map(({ key, id, spec: text }): RequestView => {
    const known = application?.requests.get(id);
    const live = known?.ordinal === key ? known : undefined;
    const spec: Request = live?.spec ?? { ...JSON.parse(text), id };
    return {
      id,
      role: spec.role ?? id,
      count: indexesOf(spec).size,
      open: live?.open ?? 0,
      withheld: live === undefined ? 0 : withheldOf(live),
      live: live?.containers.size ?? 0,
      queued: live === undefined ? 0 : queuedOf(live),
      retrying: live === undefined ? 0 : retryingOf(live),
      succeeded: ends.get(key)?.succeeded ?? 0,
      failed: ends.get(key)?.failed ?? 0,
      rejected: rejected.get(key)?.rejected ?? 0,
      skipped: skipped.get(key)?.skipped ?? 0,
      wait: live?.wait ? { cause: live.wait.cause, message: live.wait.message } : null,
      service: live === undefined ? null : serviceFor(viewer, row.user, serviceView(live)),
      spec: requestFor(viewer, row.user, spec),
    };
  });
  const rejections = projection.all<RejectionView>(
    `SELECT requests.id AS request, count, reason, message, rejectedAtMs FROM rejections
    JOIN requests ON requests.application = rejections.application AND requests.key = request
    WHERE rejections.application = :application AND rejections.revision <= :revision
    ORDER BY rejections.revision DESC, position DESC LIMIT ${mostRejectionsShown}`,
    values,
  );
  return {
    ...momentOf(state),
    ...summaryOf(state, row),
    attempt: application?.attempt ?? row.attempt,
    requests,
    moreRequests: (rows[0]?.total ?? 0) - rows.length,
    pruned: row.openedRevision <= projection.upkeep.checkpoint,
    rejections: rejections.reverse(),
  };
}
