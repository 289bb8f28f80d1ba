import { IndexSet } from "../../core/collections/index-set.js";
import type { ApplicationSettings, Request } from "../../core/messages.generated.js";
import { indexesOf } from "../../core/model/withholding.js";
import type { ApplicationRow } from "./applications.js";
import type { Projection } from "./projection.js";

/** A job as it was submitted and then changed, with the indexes of each request whose last run completed. */
export interface PastJob {
  readonly settings: ApplicationSettings;
  readonly requests: readonly Request[];
  readonly completed: ReadonlyMap<string, IndexSet>;
  /** Whether it began before the checkpoint, so that `completed` may lack some. */
  readonly pruned: boolean;
}

export function pastJob(projection: Projection, { key, settings, openedRevision }: ApplicationRow): PastJob {
  const rows = projection.all<{ key: number; id: string; spec: string }>(
    `SELECT requests.key, declaredId AS id, specs.spec FROM requests JOIN specs ON specs.key = requests.spec
    WHERE application = ? AND declaredId IS NOT NULL AND specs.spec ->> 'count' > 0 ORDER BY requests.key`,
    key,
  );
  // In a run of consecutive indexes, each is the same distance from its rank.
  const runs = projection.all<{ request: number; first: number; last: number }>(
    `SELECT request, min("index") AS first, max("index") AS last FROM (
      SELECT request, "index", "index" - dense_rank() OVER (PARTITION BY request ORDER BY "index") AS distance
      FROM containers WHERE application = ? AND endReason = 'COMPLETED' AND NOT retried AND supersededRevision IS NULL
    ) GROUP BY request, distance ORDER BY request, first`,
    key,
  );
  const byKey = new Map(rows.map((row) => [row.key, new IndexSet()]));
  for (const { request, first, last } of runs) byKey.get(request)?.addAll(IndexSet.range(first, last + 1));
  return {
    settings: JSON.parse(settings),
    requests: rows.map(({ id, spec }) => ({ ...JSON.parse(spec), id })),
    completed: new Map(rows.map((row) => [row.id, byKey.get(row.key) ?? new IndexSet()])),
    pruned: openedRevision <= projection.upkeep.checkpoint,
  };
}

/** What did not complete, without its dependencies on what did. A gang runs again whole, and so does a service. */
export function uncompletedRequests({ requests, completed }: PastJob): Request[] {
  const left = requests.map((request) => {
    const indexes = indexesOf(request);
    if (!request.service) indexes.deleteAll(completed.get(request.id) ?? new IndexSet());
    return { request, indexes };
  });
  const gangs = new Set(left.flatMap(({ request, indexes }) => (indexes.size > 0 && request.gang) || []));
  const again = left.filter(({ request: { gang }, indexes }) => (gang === null ? indexes.size > 0 : gangs.has(gang)));
  const ids = new Set(again.map(({ request }) => request.id));
  const kept = (named: readonly string[]): string[] => named.filter((id) => ids.has(id));
  return again.map(({ request, indexes }) => ({
    ...request,
    after: kept(request.after),
    afterAny: kept(request.afterAny),
    afterEach: kept(request.afterEach),
    indexes: request.gang !== null || indexes.size === request.count ? null : String(indexes),
  }));
}
