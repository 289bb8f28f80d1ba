import type { ComponentChildren } from "preact";
import type { PlannedStart, PlanView } from "../../api/types.js";
import { clock, counted, duration, number, relative, size } from "../format.js";
import type { Context, View } from "../page.js";
import { Empty, Heading, Link, Stacked, Table } from "../parts/basics.js";

const mostNamedNodes = 3;

export async function loadPlan({ api, at, timeMs }: Context): Promise<View> {
  const { items, more } = await api.get<PlanView>(["plan"], { at });
  // A little beyond the last start, so that its bar shows.
  const lengthMs = 1.3 * Math.max(60_000, ...items.map(({ expectedStartAtMs }) => (expectedStartAtMs ?? 0) - timeMs));
  const hasPools = items.some(({ request }) => request !== null && request.pool !== "default");

  const stretches = ({ request, expectedStartAtMs }: PlannedStart): ComponentChildren => {
    const start = expectedStartAtMs === null ? 1 : Math.max(0, expectedStartAtMs - timeMs) / lengthMs;
    const limitMs = request === null ? lengthMs / 100 : (request.timeLimitMs ?? Infinity);
    const end = Math.min(1, start + limitMs / lengthMs);
    return (
      <div class="stretches planned">
        <span class="before" style={{ "--start": 0, "--end": start }} />
        {expectedStartAtMs !== null && (
          <span
            class={`${request?.reservedNodes.length ? "reserved" : "waiting"} ${end === 1 ? "endless" : ""}`}
            style={{ "--start": start, "--end": end }}
          />
        )}
      </div>
    );
  };
  const table = (
    <Table
      rows={items}
      keyOf={({ application, request }) => `${application} ${request?.id}`}
      columns={[
        {
          name: "Application",
          kind: "subject",
          cell: ({ application, name, user, queue }) => (
            <Stacked below={`${user} · ${queue}`}>
              <Link to={["applications", application]}>{name}</Link>
            </Stacked>
          ),
        },
        {
          name: "Needs",
          minor: true,
          cell: ({ request }) =>
            request && (
              <Stacked
                below={`${size(request.size)}${request.timeLimitMs === null ? "" : ` · up to ${duration(request.timeLimitMs)}`}`}
              >
                {`${number(request.count)} × ${request.id}`}
              </Stacked>
            ),
        },
        { name: "Turn", kind: "subject", cell: (start) => placeOf(start, hasPools) },
        {
          name: "Expected start",
          cell: ({ expectedStartAtMs: startMs }) =>
            startMs === null ? (
              <span class="muted">Not known</span>
            ) : (
              <Stacked below={clock(startMs)}>{relative(Math.max(startMs, timeMs), timeMs)}</Stacked>
            ),
        },
        { name: `The next ${duration(lengthMs)}`, kind: "bar", minor: true, cell: stretches },
      ]}
    />
  );
  const body = (
    <>
      <Heading title="Plan">
        <div class="readings">
          <span class="reading reserved">Room is reserved</span>
          <span class="reading waiting">Expected</span>
        </div>
      </Heading>
      <div class="card">
        {items.length > 0 ? (
          table
        ) : more > 0 ? (
          <Empty title="The line is too long to plan">{number(more)} requests wait.</Empty>
        ) : (
          <Empty title="Nothing is planned">No work is in line for resources, or waits for a time.</Empty>
        )}
        {more > 0 && items.length > 0 && <p class="pager muted">and {number(more)} more</p>}
      </div>
      <p class="muted">
        A start is worked out as if everything ran to its time limit and nothing more arrived, so it is usually late.
        Behind work without a time limit, it is not known.
      </p>
    </>
  );
  return { title: "Plan", body };
}

function placeOf({ cause, request }: PlannedStart, hasPools: boolean): ComponentChildren {
  if (request === null) return cause === "SCHEDULE" ? "On its schedule" : "At its begin time";
  const { placeInLine, pool, reservedNodes: nodes } = request;
  const reserved = nodes.length > mostNamedNodes ? counted(nodes.length, "node") : nodes.join(", ");
  return (
    <Stacked below={reserved && `Reserved on ${reserved}`}>
      {placeInLine === 1 ? "Next in line" : `Number ${placeInLine} in line`}
      {hasPools && ` for pool ${pool}`}
    </Stacked>
  );
}
