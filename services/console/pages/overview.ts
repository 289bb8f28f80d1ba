import type { ApplicationSummary, ClusterView, Page, QueuesView, WhyView } from "../../api/types.js";
import { counted, duration, number, percent, resources, shareOf } from "../format.js";
import type { Context, View } from "../page.js";
import { card, empty, filter, link, table } from "../parts/basics.js";
import { type Chart, chart } from "../parts/chart.js";
import { queueBar, queueLegend, queueName, queueWaiting } from "../parts/queue-tree.js";
import { mostNamedNodes, rackMap } from "../parts/racks.js";
import { figure, note, useFigures } from "../parts/use.js";
import type { Period } from "../period.js";
import { type Child, h, type Tree } from "../tree.js";

const mostQueues = 10;
const mostWaiting = 4;

export async function loadOverview(context: Context): Promise<View> {
  const { api, at, address, redraw } = context;
  const [cluster, { queues }, waiting] = await Promise.all([
    api.get<ClusterView>(["cluster"], { at }),
    api.get<QueuesView>(["queues"], { at }),
    loadWaiting(context),
  ]);
  const nodes = await api.nodes(cluster.revision, at);

  const outline = queues.length > mostQueues ? queues.filter(({ depth }) => depth < 2).slice(0, mostQueues) : queues;
  const queueCard = card(
    "Queues",
    [queueLegend, outline.length < queues.length && link(["queues"], `All ${number(queues.length)}`)],
    table(outline, ({ path }) => path, [
      queueName,
      queueBar(cluster.capacity),
      { name: "Use", kind: "number", cell: ({ usedPercent }) => percent(usedPercent / 100) },
      queueWaiting,
    ]),
  );
  const shades = [["", "Busiest resource"] as const, ...resources.map(({ tone, name }) => [tone, name] as const)];
  const rackCard = card(
    "Racks",
    nodes.length > mostNamedNodes && filter("Shade nodes by", "shade", shades),
    nodes.length > 0
      ? rackMap(nodes, address.query.shade)
      : empty("No nodes", "Run ", h("code", {}, "heddle node"), " on a machine to add it."),
  );
  return {
    title: "Overview",
    draw: () => [
      h("h1.unseen", {}, "Overview"),
      cluster.expiryPaused &&
        h("p.banner.waiting", { key: "paused" }, "Many nodes fell silent at once, so none is declared lost for now."),
      h("div.figures", {}, useFigures(cluster), workFigures(cluster)),
      h(
        "div.charts",
        {},
        chartsOf(context.period()).map((each) => chart(context.period(), each, redraw)),
      ),
      h("div.columns", {}, queueCard, waiting),
      rackCard,
    ],
  };
}

function workFigures({ containers, applications, open, nodes, racks }: ClusterView): Child {
  const out = (["draining", "drained", "lost"] as const).filter((state) => nodes[state] > 0);
  const links = out.map((state, place) => [
    place > 0 && " · ",
    link(["nodes"], `${number(nodes[state])} ${state}`, { state: state.toUpperCase() }),
  ]);
  return [
    figure(
      "Running",
      number(containers),
      note(
        `${containers === 1 ? "container" : "containers"} · `,
        link(["applications"], counted(applications, "application"), { state: "LIVE" }),
      ),
    ),
    figure("Waiting", number(open), note(open === 1 ? "container" : "containers")),
    figure(
      "Nodes",
      number(nodes.alive),
      note(out.length > 0 ? ["alive · ", links] : `alive in ${counted(racks, "rack")}`),
    ),
  ];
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
    { title: "Use", lines: use, top: 1, format: percent },
    { title: "Waiting work", lines: [open], format: number },
    { title: "Grants", lines: [grants], format: number },
  ];
}

async function loadWaiting({ api, at, timeMs }: Context): Promise<Tree> {
  const { items } = await api.get<Page<ApplicationSummary>>(["applications"], { at, state: "LIVE" });
  const waiting = items.filter(({ open }) => open > 0).toReversed();
  const lines = await Promise.all(
    waiting.slice(0, mostWaiting).map(async ({ id, name, user, queue, openedAtMs }) => {
      const [reason] = (await api.get<WhyView>(["applications", id, "why"], { at })).reasons;
      return h(
        "li",
        { key: id },
        h("div", {}, link(["applications", id], name || id), h("span.muted", {}, `${user} · ${queue}`)),
        h("span.tinted.waiting", {}, duration(timeMs - (reason?.sinceAtMs ?? openedAtMs))),
        h("p", { title: reason?.message }, reason?.message),
      );
    }),
  );
  return card(
    "Who waits",
    waiting.length > mostWaiting && link(["applications"], "All live applications", { state: "LIVE" }),
    lines.length > 0 ? h("ul.waiters", {}, lines) : empty("Nothing waits", "Every request has its containers."),
  );
}
