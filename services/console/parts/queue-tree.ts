import type { AmountsView, QueueView } from "../../api/types.js";
import { number, percent, shareOf } from "../format.js";
import { h, type Tree } from "../tree.js";
import { badge, type Column, link } from "./basics.js";

export const queueLegend: Tree = h(
  "div.readings",
  {},
  h("span.reading.cpu", {}, "Use"),
  h("span.reading.waiting", {}, "Demand"),
  h("span.reading.tick", {}, "Guarantee"),
);

export const queueName: Column<QueueView> = {
  name: "Queue",
  cell: ({ name, path, depth, draining }) =>
    h(
      "span.branch",
      { class: depth > 0 && "child", style: { "--depth": depth } },
      link(["applications"], name, { queue: path, state: "LIVE" }),
      draining && badge("DRAINING"),
    ),
};

export const queueWaiting: Column<QueueView> = {
  name: "Waiting",
  kind: "number",
  cell: ({ open }) => h("span", { class: open > 0 ? "tinted waiting" : "muted" }, number(open)),
};

/** The whole bar is the cluster, and each length is a share of it in the dominant resource. */
export function queueBar(capacity: AmountsView): Column<QueueView> {
  const cell = (queue: QueueView): Tree => {
    const [used, guarantee, max] = [queue.usedPercent / 100, queue.guaranteePercent / 100, queue.maxPercent / 100];
    const demand = Math.max(used, demandShare(queue, capacity));
    const label = `Uses ${percent(used)} and wants ${percent(demand)}; guaranteed ${percent(guarantee)}, at most ${percent(max)}`;
    const parts = Object.entries({ max, demand, used, guarantee }).map(([part, share]) =>
      h("span", { class: part, style: { "--share": Math.min(1, share) } }),
    );
    return h("div.queue-bar", { role: "img", "aria-label": label, title: label }, parts);
  };
  return { name: "Share of the cluster", kind: "bar", cell };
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
