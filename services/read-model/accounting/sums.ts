import { setImmediate } from "node:timers/promises";
import type { Projection } from "../history/projection.js";
import { type Hours, hourMs, reservedHours } from "./hours.js";
import type { Period } from "./runs.js";

/**
 * Adds up the containers of a period inside SQLite, which is several times faster than reading their rows.
 * The rules are those of `chargedTime` and `measuredHours`, which give an exported row its hours.
 */

/** So many containers are added up before other work gets a turn. */
const containersPerTurn = 25_000;

/** Null where a node lacks the attribute. */
export type Values = readonly (string | null)[];

type Position = readonly [application: number, container: number];
type Sums = [cpuMilli: number, memoryMiB: number, gpuMilli: number, cpuSeconds: number, peakMiBMs: number];

const end: Position = [Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER];

const afterFirstToLast = `a.key BETWEEN :firstApplication AND :lastApplication
  AND a.openedRevision <= :to AND (a.finishedRevision IS NULL OR a.finishedRevision > :from)
  AND c.application = a.key AND c.id > iif(a.key = :firstApplication, :firstContainer, -1)
  AND c.id <= iif(a.key = :lastApplication, :lastContainer, ${end[1]})`;

const lastOfTurn = `SELECT a.key, c.id FROM applications a CROSS JOIN containers c WHERE ${afterFirstToLast}
  ORDER BY a.key, c.id LIMIT 1 OFFSET ${containersPerTurn - 1}`;

const inTurn = `${afterFirstToLast} AND grantedRevision <= :to AND (endedRevision IS NULL OR endedRevision > :from)`;
const lastSwitch = "SELECT max(elapsedMs) FROM switches WHERE application = c.application AND container = c.id";
const isMeasured = "endedRevision <= :head AND startedAtMs <= :toAtMs";
const withinMs = "max(0, min(endedAtMs, :toAtMs) - max(startedAtMs, :fromAtMs))";

/** Of a span in which a container was of one kind. It is null for an opportunistic one that never started. */
function chargedMs(opportunistic: string, switched: string, until: string): string {
  const since = `max(:fromMs, coalesce((${switched}), 0), iif(${opportunistic}, startedElapsedMs, grantedElapsedMs))`;
  return `max(0, min(${until}, :toMs) - ${since})`;
}

function columnOf(key: string, place: number, opportunistic: string): string {
  const atGrant =
    "FROM descriptions WHERE node = c.node AND revision <= grantedRevision ORDER BY revision DESC LIMIT 1";
  switch (key) {
    case "user":
      return "a.user";
    case "queue":
      return "c.queue";
    case "execution":
      return `iif(${opportunistic}, 'OPPORTUNISTIC', 'GUARANTEED')`;
    case "application":
      return "a.id";
    case "node":
      return "c.node";
    case "pool":
      return `(SELECT pool ${atGrant})`;
    default:
      return `(SELECT attributes ->> :path${place} ${atGrant})`;
  }
}

/** A container has one span up to its end, which also bears its real use, and one up to each promotion or demotion. */
function sumsSql(by: readonly string[]): string {
  const keys = by.map((_, place) => `key${place}`);
  const columns = (opportunistic: string): string[] => by.map((key, place) => columnOf(key, place, opportunistic));
  const earlierSwitch = `${lastSwitch} AND (revision, position) < (s.revision, s.position)`;
  return `
    WITH spans (application, request, ms, cpuSeconds, peakMiBMs, ${keys}) AS (
      SELECT a.key, request, ${chargedMs("opportunistic", lastSwitch, "coalesce(endedElapsedMs, :toMs)")},
        iif(${isMeasured}, iif(endedAtMs > startedAtMs, cpuSeconds * ${withinMs} / (endedAtMs - startedAtMs), cpuSeconds), 0),
        iif(${isMeasured}, peakMemoryMiB * ${withinMs}, 0), ${columns("opportunistic")}
      FROM applications a CROSS JOIN containers c WHERE ${inTurn}
      UNION ALL
      SELECT a.key, request, ${chargedMs("wasOpportunistic", earlierSwitch, "s.elapsedMs")}, 0, 0, ${columns("wasOpportunistic")}
      FROM applications a CROSS JOIN switches s CROSS JOIN containers c
      WHERE s.application = a.key AND s.container = c.id AND ${inTurn}
        AND s.container > iif(a.key = :firstApplication, :firstContainer, -1)
        AND s.container <= iif(a.key = :lastApplication, :lastContainer, ${end[1]})
    ), sums AS MATERIALIZED (
      SELECT application, request, total(ms) AS ms, total(cpuSeconds) AS cpuSeconds, total(peakMiBMs) AS peakMiBMs, ${keys}
      FROM spans GROUP BY application, request, ${keys}
    ), sizes AS MATERIALIZED (
      SELECT application, request, specs.spec ->> '$.size.cpuMilli' AS cpuMilli,
        specs.spec ->> '$.size.memoryMiB' AS memoryMiB, specs.spec ->> '$.size.gpuMilli' AS gpuMilli
      FROM (SELECT DISTINCT application, request FROM sums) CROSS JOIN requests r USING (application) CROSS JOIN specs
      WHERE r.key = request AND specs.key = r.spec
    )
    SELECT total(cpuMilli * ms), total(memoryMiB * ms), total(gpuMilli * ms), total(cpuSeconds), total(peakMiBMs), ${keys}
    FROM sums CROSS JOIN sizes USING (application, request) GROUP BY ${keys}`;
}

/** A group comes once for each turn in which it has containers. */
export async function* sumsOfContainers(
  projection: Projection,
  { from, to, head }: Period,
  by: readonly string[],
): AsyncGenerator<{ values: Values; hours: Hours }[]> {
  const given = {
    head,
    from: from.revision,
    fromMs: from.elapsedMs,
    fromAtMs: from.timeMs,
    to: to.revision,
    toMs: to.elapsedMs,
    toAtMs: to.timeMs,
    ...Object.fromEntries(by.map((key, place) => [`path${place}`, `$.${JSON.stringify(key)}`])),
  };
  const between = (first: Position, last: Position): object => ({
    ...given,
    firstApplication: first[0],
    firstContainer: first[1],
    lastApplication: last[0],
    lastContainer: last[1],
  });
  // SQL cannot group by nothing.
  const sql = sumsSql(by.length > 0 ? by : ["execution"]);
  for (let first: Position = [-1, -1]; first !== end; await setImmediate()) {
    projection.beforeRead();
    const last: Position = (projection.statement(lastOfTurn).raw().get(between(first, end)) as Position) ?? end;
    const rows = projection.statement(sql).raw().all(between(first, last)) as [...Sums, ...Values][];
    yield rows.map(([cpuMilli, memoryMiB, gpuMilli, cpuSeconds, peakMiBMs, ...values]) => ({
      values: values.slice(0, by.length),
      hours: Object.assign(reservedHours({ cpuMilli, memoryMiB, gpuMilli }, 1), {
        measuredCpuHours: cpuSeconds / 3600,
        peakMemoryGiBHours: peakMiBMs / 1024 / hourMs,
      }),
    }));
    first = last;
  }
}
