import type { NodeView } from "../../api/types.js";
import { hrefTo } from "../address.js";
import { counted, dominantShare, percent, resources, shareOf, words } from "../format.js";
import { h, type Tree } from "../tree.js";
import { moveByArrows } from "./arrows.js";
import { link, meter, toneOf } from "./basics.js";

/** Above this a node is a small square, shaded by its use. */
export const mostNamedNodes = 64;

/** `shade` is the tone of the resource that squares show; by default each shows its busiest. */
export function rackMap(nodes: readonly NodeView[], shade: string | undefined): Tree {
  const racks = new Map<string, NodeView[]>();
  for (const node of nodes) if (!racks.get(node.rack)?.push(node)) racks.set(node.rack, [node]);
  const named = nodes.length <= mostNamedNodes;
  const resource = resources.find(({ tone }) => tone === shade);
  const useOf = ({ used, capacity }: NodeView): number =>
    resource ? shareOf(used[resource.key], capacity[resource.key]) : dominantShare(used, capacity);

  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const boxes = [...racks]
    .sort(([a], [b]) => compare(a, b))
    .map(([rack, members], rackPlace) => {
      const use = members.reduce((sum, node) => sum + useOf(node), 0) / members.length;
      const tiles = members.map((node, place) => tile(node, useOf(node), named, rackPlace + place === 0));
      const name = link(["nodes"], rack, { rack });
      return h(
        "div.rack",
        {
          key: rack,
          role: "group",
          "aria-label": `Rack ${rack}`,
          class: members.length > (named ? 8 : 120) && "large",
        },
        h("h3", {}, named ? name : rack, h("span.muted", {}, `${counted(members.length, "node")} · ${percent(use)}`)),
        h("div.tiles", {}, tiles),
      );
    });
  const look = `${named ? "named" : "dense"} ${resource?.tone ?? "cpu"}`;
  return h("div.racks", { class: look, on: { keydown: moveByArrows } }, boxes);
}

function tile(node: NodeView, use: number, named: boolean, first: boolean): Tree {
  const { name, state, used, capacity, containers } = node;
  const present = resources.filter(({ key }) => capacity[key] > 0);
  const shares = present.map(({ key, name }) => `${name} ${percent(shareOf(used[key], capacity[key]))}`);
  const properties = {
    key: name,
    href: hrefTo(["nodes", name]),
    tabindex: first ? 0 : -1,
    title: `${name}: ${words(state)}, ${counted(containers, "container")}, ${shares.join(", ")}`,
    class: state !== "ALIVE" && `out ${toneOf(state)}`,
  };
  if (!named) return h("a.tile", { ...properties, style: { "--share": use.toFixed(2) } });
  return h(
    "a.tile",
    properties,
    h("span.name", {}, h("b", {}, name), h("small", {}, state === "ALIVE" ? percent(use) : words(state))),
    present.map(({ key, tone }) => meter(shareOf(used[key], capacity[key]), tone)),
  );
}
