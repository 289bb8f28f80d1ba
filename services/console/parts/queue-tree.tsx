import type { VNode } from "preact";
import type { AmountsView, QueueView } from "../../api/types.js";
import { percent, shareOf } from "../format.js";
import { Badge, type Column, classes, Link } from "./basics.js";

export function QueueLegend(): VNode {
  return (
    <div class="readings">
      <span class="reading cpu">Allocated</span>
      <span class="reading waiting">Waiting</span>
      <span class="reading tick">Guarantee</span>
    </div>
  );
}

export const queueName: Column<QueueView> = {
  name: "Queue",
  cell: ({ name, path, depth, draining }) => (
    <span class={classes("branch", depth > 0 && "child")} style={{ "--depth": depth }}>
      <Link to={["applications"]} query={{ queue: path, state: "LIVE" }}>
        {name}
      </Link>
      {draining && <Badge state="DRAINING" />}
    </span>
  ),
};

/** The whole bar is the cluster or the pool, and each length is a share of it in the dominant resource. */
export function queueBar(capacity: AmountsView): Column<QueueView> {
  const cell = (queue: QueueView): VNode => {
    const [used, guarantee, max] = [queue.usedPercent / 100, queue.guaranteePercent / 100, queue.maxPercent / 100];
    const demand = Math.max(used, demandShare(queue, capacity));
    const label = `Uses ${percent(used)} and wants ${percent(demand)}; guaranteed ${percent(guarantee)}, at most ${percent(max)}`;
    const parts = Object.entries({ max, demand, used, guarantee }).map(([part, share]) => (
      <span key={part} class={part} style={{ "--share": Math.min(1, share) }} />
    ));
    return (
      <div class="queue-bar" role="img" aria-label={label} title={label}>
        {parts}
      </div>
    );
  };
  return { name: "Share", kind: "bar", cell };
}

/** What it would hold if all that waits were granted. */
function demandShare({ used, waiting }: QueueView, capacity: AmountsView): number {
  const flat = ({ named, ...plain }: AmountsView): Record<string, number> => ({ ...named, ...plain });
  const [held, wanted] = [flat(used), flat(waiting)];
  const shares = Object.entries(flat(capacity)).map(([key, all]) =>
    shareOf((held[key] ?? 0) + (wanted[key] ?? 0), all),
  );
  return Math.max(...shares);
}
