import { formatDuration } from "../../formats/units.js";
import type { ContainerRow, Results } from "../../simulator/recorder.js";
import type { Scenario } from "../../simulator/scenario-file.js";
import { type Cell, counted, oneLine, table } from "../terminal/output.js";

const mostRows = 200;
const mostNodesNamed = 4;

/** One row for each request, then why any still waits or was rejected. */
export function summarize(scenario: Scenario, results: Results, endedAtMs: number): string {
  const { containers, pending, rejected, placements } = results;
  const requests = new Map<
    string,
    { names: string[]; containers: ContainerRow[]; pending: number; rejected: number }
  >();
  const entryOf = ({ application, request }: { application: string; request: string }) => {
    const key = `${application} ${request}`;
    const entry = requests.get(key) ?? { names: [application, request], containers: [], pending: 0, rejected: 0 };
    requests.set(key, entry);
    return entry;
  };
  for (const container of containers) entryOf(container).containers.push(container);
  for (const row of pending) entryOf(row).pending += row.count;
  for (const row of rejected) entryOf(row).rejected += row.count;

  const rows = [...requests.values()].slice(0, mostRows).map((entry): Cell[] => [
    ...entry.names,
    entry.containers.length,
    span(entry.containers),
    entry.containers.filter(({ startedAt, endedAt }) => startedAt !== null && endedAt === null).length || null,
    tally(entry.containers.flatMap(({ endReason }) => endReason ?? []))
      .map(([reason, count]) => `${count} ${reason}`)
      .join(", "),
    entry.pending || null,
    entry.rejected || null,
    places(entry.containers),
  ]);
  const header = ["APPLICATION", "REQUEST", "GRANTED", "WHEN", "RUNNING", "ENDED", "PENDING", "REJECTED", "NODES"];
  const notes = [
    ...pending.map((row) => `${row.application}/${row.request}: ${row.count} pending: ${row.reason}`),
    ...rejected.map(
      (row) => `${row.application}/${row.request}: ${row.count} rejected as ${row.reason}: ${row.message}`,
    ),
  ];
  const hidden = Math.max(requests.size, notes.length) > mostRows;
  return [
    `Simulated ${formatDuration(endedAtMs)} with ${counted(scenario.allocators, "allocator")} and seed ${scenario.seed}: ` +
      `${counted(placements.accepted, "placement")} accepted, ${placements.refused} refused.`,
    rows.length > 0 && table(header, rows),
    notes.slice(0, mostRows).map(oneLine).join("\n"),
    hidden && `This shows ${mostRows} of ${requests.size} requests. --json has them all.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** The containers are in the order of their grants. */
function span(containers: readonly ContainerRow[]): string {
  const times = [containers[0], containers.at(-1)].flatMap((row) => (row ? `${row.grantedAt}s` : []));
  return [...new Set(times)].join(" to ");
}

function places(containers: readonly ContainerRow[]): string {
  const nodes = tally(containers.map(({ node }) => node));
  if (nodes.length > mostNodesNamed) return `${nodes.length} nodes`;
  return nodes.map(([node, count]) => (count === 1 ? node : `${node} (${count})`)).join(", ");
}

function tally(words: readonly string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => (a < b ? -1 : 1));
}
