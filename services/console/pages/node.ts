import type { ContainerView, NodeView, Page } from "../../api/types.js";
import { clock, counted, duration, number, percent, size } from "../format.js";
import type { Context, View } from "../page.js";
import { badge, card, empty, facts, heading, link, pager, table } from "../parts/basics.js";
import { ask } from "../parts/dialog.js";
import { loadEvents } from "../parts/events.js";
import { containerName } from "../parts/timeline.js";
import { figure, note, useFigures } from "../parts/use.js";
import { type Child, h } from "../tree.js";

const pageLength = 200;

const deadlines = [
  ["", "Let them finish"],
  ["3600000", "End them in 1 hour"],
  ["600000", "End them in 10 minutes"],
  ["60000", "End them in 1 minute"],
  ["0", "End them now"],
] as const;

export async function loadNode(context: Context): Promise<View> {
  const { api, at, address, timeMs } = context;
  const name = address.path[1] ?? "";
  const node = await api.get<NodeView>(["nodes", name], { at });
  const [{ items, next }, events] = await Promise.all([
    api.get<Page<ContainerView>>(["containers"], { at, node: name, cursor: address.query.cursor, limit: pageLength }),
    loadEvents(context, { node: name }),
  ]);
  const { rack, host, version, attributes, drain, devices, queued } = node;
  const summary = facts({
    Rack: link(["nodes"], rack, { rack }),
    Host: host,
    Version: version,
    "Drained by": drain && `${drain.author ?? "its health check"}${drain.message && `: ${drain.message}`}`,
    "Failing the work of": node.failing
      .map(({ user, failures, untilAtMs }) => `${user} (${failures} in a row; set aside until ${clock(untilAtMs)})`)
      .join(" · "),
    "Containers end at": !!drain?.deadlineAtMs && clock(drain.deadlineAtMs),
    "Use of each GPU": devices.map((usedMilli) => percent(usedMilli / 1000)).join(" · "),
    Attributes: Object.entries(attributes)
      .map((pair) => pair.join("="))
      .join(" · "),
  });
  const list = table(items, ({ id }) => id, [
    {
      name: "Container",
      cell: (each) => link(["applications", each.application], containerName(each), { container: each.id }),
    },
    { name: "Application", kind: "wide", cell: ({ application }) => application },
    { name: "State", cell: ({ phase }) => badge(phase) },
    {
      name: "Size",
      cell: (each) => `${size(each.size)}${each.execution === "OPPORTUNISTIC" ? ", opportunistic" : ""}`,
    },
    { name: "Time", kind: "number", cell: ({ grantedAtMs }) => duration(timeMs - grantedAtMs) },
  ]);
  const page = [
    heading([h("span", {}, name), badge(node.state)], drainButton(context, node)),
    h(
      "div.figures",
      {},
      useFigures(node),
      figure("Containers", number(node.containers), note(`${number(queued)} queued`)),
    ),
    h("div.card", {}, summary),
    card("Live containers", null, items.length > 0 ? list : empty("Nothing runs here"), pager(next)),
    events,
  ];
  return { title: name, draw: () => page };
}

export function drainButton(
  { api, at, identity, reload }: Context,
  { name, drain, state, containers }: NodeView,
): Child {
  if (identity.role !== "operator" || at !== undefined || (state === "LOST" && drain === null)) return null;
  const options = deadlines.map(([value, label]) => h("option", { value }, label));
  const askToDrain = (): void =>
    ask({
      title: `Drain ${name}?`,
      body: [
        h("p", {}, `It gets nothing new until it is undrained. It holds ${counted(containers, "container")}.`),
        h("label", {}, "Its containers", h("select", { name: "deadlineMs" }, options)),
      ],
      action: "Drain",
      run: (fields) => {
        const deadlineMs = fields.get("deadlineMs") ? Number(fields.get("deadlineMs")) : null;
        return api.post(["nodes", name, "drain"], { deadlineMs }).then(reload);
      },
    });
  const askToUndrain = (): void =>
    ask({
      title: `Undrain ${name}?`,
      body: h("p", {}, "It gets work again."),
      action: "Undrain",
      run: () => api.post(["nodes", name, "undrain"]).then(reload),
    });
  const action = drain === null ? "Drain" : "Undrain";
  return h(
    "button",
    { "aria-label": `${action} ${name}`, on: { click: drain === null ? askToDrain : askToUndrain } },
    action,
  );
}
