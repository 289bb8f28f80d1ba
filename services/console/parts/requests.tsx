/** An application's requests: as a table, and as a graph if some wait for others. */
import type { ComponentChildren, VNode } from "preact";
import type { ContainerView, RequestView } from "../../api/types.js";
import { hrefWith } from "../address.js";
import { commandLine, duration, number, size } from "../format.js";
import { gapHeight, layOut, type Place } from "../step-layout.js";
import { Card, type Column, Count, Stacked, Table } from "./basics.js";
import { CpuUse, MemoryUse } from "./real-use.js";

export const mostRequests = 100;

/** In pixels. A row includes the space around its box. */
const [boxWidth, columnWidth, rowHeight, boxHeight] = [184, 232, 92, 76];

const dependencies = { after: "after all", afterEach: "index by index", afterAny: "after any end" } as const;
const kinds = Object.keys(dependencies) as (keyof typeof dependencies)[];

export interface Progress extends Record<"succeeded" | "failed" | "running" | "waiting" | "later" | "skipped", number> {
  readonly request: RequestView;
}

const parts = [
  ["succeeded", "good"],
  ["failed", "bad"],
  ["skipped", "neutral"],
  ["running", "running"],
  ["waiting", "waiting"],
  ["later", "later"],
] as const;

/** Of too many, those with work are preferred. */
export function progressOf(requests: readonly RequestView[]): Progress[] {
  const isBusy = ({ open, live }: RequestView): number => Math.sign(open + live);
  const ordered = requests.length > mostRequests ? requests.toSorted((a, b) => isBusy(b) - isBusy(a)) : requests;
  return ordered.slice(0, mostRequests).map((request) => {
    const { succeeded, failed, rejected, live, queued, open, retrying, withheld, skipped } = request;
    const [running, waiting] = [live - queued, open + retrying + queued];
    return { request, succeeded, failed: failed + rejected, running, waiting, later: withheld, skipped };
  });
}

function hrefOfRequest(id: string | null): string {
  return hrefWith({ request: id, cursor: null, container: null });
}

function ProgressBar({ of }: { of: Progress }): VNode {
  return (
    <span class="progress">
      {parts.map(([part, tone]) => of[part] > 0 && <span key={part} class={tone} style={{ flexGrow: of[part] }} />)}
    </span>
  );
}

export function StepGraph({ steps, chosen }: { steps: readonly Progress[]; chosen: string | undefined }): VNode | null {
  const specs = new Map(steps.map(({ request }) => [request.id, request.spec]));
  const layout = layOut([...specs].map(([id, spec]) => ({ id, needs: kinds.flatMap((kind) => spec[kind]) })));
  if (layout.edges.length === 0) return null;
  const placeOf = (id: string): Place => layout.steps.get(id) as Place;
  const left = ({ column }: Place): number => column * columnWidth;
  const middle = ({ top }: Place, height: number): number => (top + height / 2) * rowHeight;

  const edges = layout.edges.map(({ from, to, via }) => {
    let [x, y] = [left(placeOf(from)) + boxWidth, middle(placeOf(from), 1)];
    let line = `M${x},${y}`;
    for (const place of [...via, placeOf(to)]) {
      const isGap = place !== placeOf(to);
      const [nextX, nextY] = [left(place), middle(place, isGap ? gapHeight : 1)];
      line += `C${(x + nextX) / 2},${y} ${(x + nextX) / 2},${nextY} ${nextX},${nextY}${isGap ? `h${boxWidth}` : ""}`;
      [x, y] = [nextX + boxWidth, nextY];
    }
    const kind = kinds.find((each) => specs.get(to)?.[each].includes(from));
    return { kind, path: <path key={`${from} ${to}`} class={`edge ${kind}`} d={line} /> };
  });
  const boxes = steps.map((step) => {
    const { id, count, spec } = step.request;
    const place = placeOf(id);
    const needs = kinds.filter((kind) => spec[kind].length > 0).map((kind) => `${kind}: ${spec[kind].join(", ")}`);
    const notes = parts
      .filter(([part]) => part !== "succeeded" && step[part] > 0)
      .map(([part]) => `${number(step[part])} ${part}`);
    const tone =
      step.failed > 0
        ? "bad"
        : step.running > 0
          ? "running"
          : step.waiting > 0
            ? "waiting"
            : step.succeeded > 0
              ? "good"
              : "later";
    return (
      <a
        key={id}
        class={`step ${tone}`}
        style={{
          left: `${left(place)}px`,
          top: `${middle(place, 1) - boxHeight / 2}px`,
          width: `${boxWidth}px`,
          height: `${boxHeight}px`,
        }}
        href={hrefOfRequest(id === chosen ? null : id)}
        aria-current={id === chosen ? "true" : undefined}
        title={[id, ...needs, ...notes].join("\n")}
      >
        <b>{id}</b>
        <ProgressBar of={step} />
        <span>
          <small>{notes[0] ?? (step.succeeded > 0 ? "succeeded" : "stopped")}</small>
          <small>{`${number(step.succeeded)} / ${number(count)}`}</small>
        </span>
      </a>
    );
  });
  const legend = kinds
    .filter((kind) => edges.some((edge) => edge.kind === kind))
    .map((kind) => (
      <span key={kind} class={`reading edge ${kind}`}>
        {dependencies[kind]}
      </span>
    ));
  return (
    <Card title="Steps" tools={<div class="readings">{legend}</div>}>
      <div class="graph">
        <div
          style={{
            width: `${(layout.columns - 1) * columnWidth + boxWidth}px`,
            height: `${layout.height * rowHeight}px`,
          }}
        >
          <svg aria-hidden="true">{edges.map(({ path }) => path)}</svg>
          {boxes}
        </div>
      </div>
    </Card>
  );
}

interface TableProperties {
  readonly steps: readonly Progress[];
  readonly more: number;
  /** Some of each request's, to measure by. */
  readonly containers: readonly ContainerView[];
  readonly timeMs: number;
}

export function RequestTable({ steps, more, containers, timeMs }: TableProperties): VNode {
  const sampleOf = ({ request }: Progress): ContainerView[] => containers.filter((each) => each.request === request.id);
  const measured = containers.some(({ cpuSeconds }) => cpuSeconds !== null);
  const count = (name: string, part: (typeof parts)[number][0], tone: string): Column<Progress> => ({
    name,
    kind: "number",
    cell: (step) => <Count value={step[part]} tone={tone} />,
  });
  return (
    <Card title="Requests" tools={more > 0 && <span class="muted">and {number(more)} more</span>}>
      <Table
        rows={steps}
        keyOf={({ request }) => request.id}
        columns={[
          {
            name: "Request",
            kind: "subject",
            cell: ({ request }) => (
              <Stacked below={demandsOf(request)}>
                <a href={hrefOfRequest(request.id)}>{request.id}</a>
              </Stacked>
            ),
          },
          { name: "Command", kind: "wide", minor: true, cell: ({ request }) => commandOf(request) },
          measured && { name: "CPU used", minor: true, cell: (step) => <CpuUse of={sampleOf(step)} timeMs={timeMs} /> },
          measured && { name: "Peak memory", minor: true, cell: (step) => <MemoryUse of={sampleOf(step)} /> },
          {
            name: "Waiting",
            kind: "number",
            cell: ({ waiting, later }) => <Count value={waiting + later} tone={waiting > 0 ? "waiting" : "neutral"} />,
          },
          count("Running", "running", "running"),
          count("Done", "succeeded", "good"),
          count("Failed", "failed", "bad"),
          steps.some(({ skipped }) => skipped > 0) && { ...count("Skipped", "skipped", "neutral"), minor: true },
        ]}
      />
    </Card>
  );
}

function demandsOf({ spec, service }: RequestView): string {
  const named = Object.fromEntries(spec.size.named.map(({ name, amount }) => [name, amount]));
  const demands = [
    size({ ...spec.size, named }),
    service && `service, ${number(service.healthy)} healthy`,
    spec.timeLimitMs !== null && `up to ${duration(spec.timeLimitMs)}`,
    spec.maxRunning !== null && `${number(spec.maxRunning)} at once`,
    spec.pool && `pool ${spec.pool}`,
    spec.gang && `gang ${spec.gang}`,
    spec.execution === "OPPORTUNISTIC" && "opportunistic",
    spec.where && `where ${spec.where}`,
    spec.constraint,
  ];
  return demands.filter(Boolean).join(" · ");
}

function commandOf({ spec: { launch } }: RequestView): ComponentChildren {
  if (launch === null)
    return <span class="muted">None: its master launches the containers, or only holds their room</span>;
  if (launch.command.length === 0 && !launch.image)
    return <span class="muted">Shown only to its owner and to operators</span>;
  return (
    <Stacked below={launch.image && `in ${launch.image}`}>
      <code class="command">{commandLine(launch.command)}</code>
    </Stacked>
  );
}
