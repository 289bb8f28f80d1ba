import type { ClusterView, NodeView } from "../../api/types.js";
import { counted, number, resources, shareOf, words } from "../format.js";
import type { Context, View } from "../page.js";
import { badge, type Column, empty, filter, heading, link, meter, pager, searchBox, table } from "../parts/basics.js";
import { h } from "../tree.js";
import { chip } from "./applications.js";
import { drainButton } from "./node.js";

const pageLength = 100;
const states = ["ALIVE", "DRAINING", "DRAINED", "LOST"];

export async function loadNodes(context: Context): Promise<View> {
  const { api, at, address } = context;
  const { search = "", state, rack, cursor } = address.query;
  const cluster = await api.get<ClusterView>(["cluster"], { at });
  const nodes = await api.nodes(cluster.revision, at);
  const text = search.trim().toLowerCase();
  const matches = nodes.filter(
    (node) =>
      (state ?? node.state) === node.state &&
      (rack ?? node.rack) === node.rack &&
      (text === "" || searchText(node).includes(text)),
  );
  const start = Math.max(0, Number(cursor) || 0);
  const shown = matches.slice(start, start + pageLength);
  const use = resources
    .filter(({ key }) => key !== "gpuMilli" || cluster.capacity[key] > 0)
    .map(
      ({ key, name, tone, ratio }): Column<NodeView> => ({
        name,
        kind: "bar",
        cell: ({ used, capacity }) =>
          capacity[key] > 0 && [
            h("small", {}, ratio(used[key], capacity[key])),
            meter(shareOf(used[key], capacity[key]), tone),
          ],
      }),
    );
  const list = table(shown, ({ name }) => name, [
    { name: "Node", cell: ({ name }) => link(["nodes", name], name) },
    { name: "State", cell: (node) => badge(node.state) },
    { name: "Rack", cell: (node) => node.rack },
    ...use,
    { name: "Containers", kind: "number", cell: ({ containers }) => number(containers) },
    { name: "", kind: "number", cell: (node) => drainButton(context, node) },
  ]);
  const none =
    nodes.length > 0
      ? empty("No node matches", link(["nodes"], "Show all"))
      : empty("No nodes", "Run ", h("code", {}, "heddle node"), " on a machine to add it.");
  return {
    title: "Nodes",
    draw: () => [
      heading(
        "Nodes",
        h(
          "span.muted",
          {},
          matches.length < nodes.length && `${number(matches.length)} of `,
          counted(nodes.length, "node"),
        ),
        chip("rack", rack),
        searchBox("Name, rack, host or attribute"),
        filter("State", "state", [["", "Any state"], ...states.map((each) => [each, words(each)] as const)]),
      ),
      h(
        "div.card",
        {},
        shown.length > 0 ? list : none,
        pager(start + pageLength < matches.length ? start + pageLength : null),
      ),
    ],
  };
}

function searchText({ name, rack, host, attributes }: NodeView): string {
  return [name, rack, host, ...Object.entries(attributes).map((pair) => pair.join("="))].join("\n").toLowerCase();
}
