import { Fragment, type VNode } from "preact";
import type { ApplicationSummary, ClusterView, Page, QueuesView, WhyView } from "../../api/types.js";
import { counted, duration, number, percent, resources, shareOf } from "../format.js";
import type { Context, View } from "../page.js";
import { Badge, Card, Count, Empty, Filter, Link, Table } from "../parts/basics.js";
import { type Chart, Charts } from "../parts/chart.js";
import { Figure, ResourceFigures } from "../parts/figures.js";
import { QueueLegend, queueBar, queueName } from "../parts/queue-tree.js";
import { mostNamedNodes, NoNodes, RackMap } from "../parts/racks.js";
import type { Period } from "../period.js";
import { applicationState } from "../states.js";

const mostQueues = 10;
const mostWaiting = 4;

export async function loadOverview(context: Context): Promise<View> {
  const { api, at, address, period } = context;
  const loadingCluster = api.get<ClusterView>(["cluster"], { at });
  const [cluster, nodes, { queues }, waiting] = await Promise.all([
    loadingCluster,
    loadingCluster.then(({ revision }) => api.nodes(revision, at)),
    api.get<QueuesView>(["queues"], { at }),
    loadWaiting(context),
  ]);

  const outline = queues.length > mostQueues ? queues.filter(({ depth }) => depth < 2).slice(0, mostQueues) : queues;
  const queueTools = (
    <>
      <QueueLegend />
      {outline.length < queues.length && <Link to={["queues"]}>All {number(queues.length)}</Link>}
    </>
  );
  const shades = [["", "Busiest resource"] as const, ...resources.map(({ tone, name }) => [tone, name] as const)];
  const body = (
    <>
      <h1 class="unseen">Overview</h1>
      {cluster.expiryPaused && (
        <p class="banner waiting">Many nodes fell silent at once, so none is declared lost for now.</p>
      )}
      <div class="figures">
        <ResourceFigures of={cluster} />
        <WorkFigures cluster={cluster} />
      </div>
      <Charts period={period} charts={chartsOf(period)} />
      <div class="columns">
        <Card title="Queues" tools={queueTools}>
          <Table
            rows={outline}
            keyOf={({ path }) => path}
            columns={[
              queueName,
              queueBar(cluster.capacity),
              { name: "Allocated", kind: "number", cell: ({ usedPercent }) => percent(usedPercent / 100) },
              { name: "Waiting", kind: "number", cell: ({ open }) => <Count value={open} tone="waiting" /> },
            ]}
          />
        </Card>
        {waiting}
      </div>
      <Card
        title="Racks"
        tools={nodes.length > mostNamedNodes && <Filter label="Shade nodes by" name="shade" options={shades} />}
      >
        {nodes.length > 0 ? <RackMap nodes={nodes} shade={address.query.shade} /> : <NoNodes />}
      </Card>
    </>
  );
  return { title: "Overview", body };
}

/** The containers that wait for the cluster, and not for other work or for a time. */
function readyIn({ open, queued, retrying }: Record<"open" | "queued" | "retrying", number>): number {
  return open + queued + retrying;
}

function WorkFigures({ cluster }: { cluster: ClusterView }): VNode {
  const { containers, applications, open, queued, retrying, nodes, racks } = cluster;
  const running = containers - queued;
  const applicationLink = (
    <Link to={["applications"]} query={{ state: "LIVE" }}>
      {counted(applications, "application")}
    </Link>
  );
  const waits = Object.entries({ "for resources": open, "queued on nodes": queued, "to restart": retrying })
    .filter(([, count]) => count > 0)
    .map(([cause, count]) => `${number(count)} ${cause}`);
  const out = (["draining", "drained", "lost"] as const)
    .filter((state) => nodes[state] > 0)
    .map((state) => (
      <Fragment key={state}>
        {" · "}
        <Link to={["nodes"]} query={{ state: state.toUpperCase() }}>{`${number(nodes[state])} ${state}`}</Link>
      </Fragment>
    ));
  return (
    <>
      <Figure
        name="Running"
        value={number(running)}
        note={[running === 1 ? "container · " : "containers · ", applicationLink]}
      />
      <Figure name="Waiting" value={number(readyIn(cluster))} note={waits.join(" · ") || "containers"} />
      <Figure
        name="Nodes"
        value={number(nodes.alive)}
        note={["alive", out.length > 0 ? out : ` in ${counted(racks, "rack")}`]}
      />
    </>
  );
}

function chartsOf({ points, stepMs }: Period): Chart[] {
  const use = resources
    .filter(({ key }) => key !== "gpuMilli" || points.some(({ capacity }) => capacity[key] > 0))
    .map(({ key, name, tone }) => ({
      name,
      tone,
      values: points.map(({ used, capacity }) => shareOf(used[key], capacity[key])),
    }));
  const open = { name: "Containers", tone: "waiting", values: points.map((point) => point.open) };
  const grants = {
    name: `Per ${duration(stepMs)}`,
    tone: "good",
    bars: true,
    values: points.map((point) => point.grants),
  };
  return [
    { title: "Allocated", lines: use, top: 1, format: percent },
    { title: "Waiting for resources", lines: [open], format: number },
    { title: "Containers placed", lines: [grants], format: number },
  ];
}

/** Those that could run come before those that are held, or wait for other work or for a time. */
async function loadWaiting({ api, at, timeMs }: Context): Promise<VNode> {
  const { items } = await api.get<Page<ApplicationSummary>>(["applications"], { at, state: "LIVE" });
  const waiting = items
    .filter((each) => readyIn(each) > 0 || (each.live === 0 && each.withheld > 0))
    .reverse()
    .sort((a, b) => Math.sign(readyIn(b)) - Math.sign(readyIn(a)));
  const lines = await Promise.all(
    waiting.slice(0, mostWaiting).map(async (application) => {
      const { id, name, user, queue, state } = application;
      const { reasons } = await api.get<WhyView>(["applications", id, "why"], { at, forecast: "false" });
      const reason = reasons.find(({ cause }) => cause === "CRASH_LOOP") ?? reasons[0];
      const sinceAtMs = reason?.sinceAtMs ?? null;
      return (
        <li key={id}>
          <div>
            <Link to={["applications", id]}>{name || id}</Link>
            <span class="muted">{`${user} · ${queue}`}</span>
          </div>
          {state === "CRASHING" || state === "HELD" ? (
            <Badge state={applicationState(application)} />
          ) : (
            sinceAtMs !== null && <span class="tinted waiting">{duration(timeMs - sinceAtMs)}</span>
          )}
          <p title={reason?.message}>{reason?.message}</p>
        </li>
      );
    }),
  );
  const more = waiting.length > mostWaiting && (
    <Link to={["applications"]} query={{ state: "LIVE" }}>
      and {number(waiting.length - mostWaiting)} more
    </Link>
  );
  return (
    <Card title="Who waits" tools={more}>
      {lines.length > 0 ? <ul class="waiters">{lines}</ul> : <Empty title="Nothing waits" />}
    </Card>
  );
}
