import type { VNode } from "preact";
import type { NodeView } from "../../api/types.js";
import { hrefTo } from "../address.js";
import { counted, dominantShare, percent, resources, shareOf } from "../format.js";
import { nameOf, toneOf } from "../states.js";
import { moveByArrows } from "./arrows.js";
import { classes, Empty, Link, Meter } from "./basics.js";

/** Above this a node is a small square, shaded by its use. */
export const mostNamedNodes = 64;

export function NoNodes(): VNode {
  return (
    <Empty title="No nodes">
      Run <code>heddle node</code> on a machine to add it.
    </Empty>
  );
}

/** `shade` is the tone of the resource that squares show; by default each shows its busiest. */
export function RackMap({ nodes, shade }: { nodes: readonly NodeView[]; shade: string | undefined }): VNode {
  const racks = new Map<string, NodeView[]>();
  for (const node of nodes) if (!racks.get(node.rack)?.push(node)) racks.set(node.rack, [node]);
  const named = nodes.length <= mostNamedNodes;
  const resource = resources.find(({ tone }) => tone === shade);
  const busyShare = ({ used, capacity }: NodeView): number =>
    resource ? shareOf(used[resource.key], capacity[resource.key]) : dominantShare(used, capacity);

  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const boxes = [...racks]
    .sort(([a], [b]) => compare(a, b))
    .map(([rack, members], rackPlace) => {
      const use = members.reduce((sum, node) => sum + busyShare(node), 0) / members.length;
      const name = (
        <Link to={["nodes"]} query={{ rack }}>
          {rack}
        </Link>
      );
      return (
        <div key={rack} class={classes("rack", members.length > (named ? 8 : 120) && "large")}>
          <h3>
            {named ? name : rack}
            <span class="muted">{`${counted(members.length, "node")} · ${percent(use)}`}</span>
          </h3>
          <div class="tiles">
            {members.map((node, place) => tile(node, busyShare(node), named, rackPlace + place === 0))}
          </div>
        </div>
      );
    });
  return (
    <nav
      class={`racks ${named ? "named" : "dense"} ${resource?.tone ?? "cpu"}`}
      aria-label="Nodes"
      onKeyDown={moveByArrows}
    >
      {boxes}
    </nav>
  );
}

function tile(node: NodeView, use: number, named: boolean, first: boolean): VNode {
  const { name, state, used, capacity, containers } = node;
  const present = resources.filter(({ key }) => capacity[key] > 0);
  const shares = present.map(({ key, name }) => `${name} ${percent(shareOf(used[key], capacity[key]))}`);
  return (
    <a
      key={name}
      class={state === "ALIVE" ? "tile" : `tile out ${toneOf(state)}`}
      style={{ "--share": use.toFixed(2) }}
      href={hrefTo(["nodes", name])}
      tabIndex={first ? 0 : -1}
      title={`${name}: ${nameOf(state)}, ${counted(containers, "container")}, ${shares.join(", ")}`}
    >
      {named && (
        <>
          <span class="name">
            <b>{name}</b>
            <small>{state === "ALIVE" ? percent(use) : nameOf(state)}</small>
          </span>
          {present.map(({ key, tone }) => (
            <Meter key={key} share={shareOf(used[key], capacity[key])} tone={tone} />
          ))}
        </>
      )}
    </a>
  );
}
