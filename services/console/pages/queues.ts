import type { AmountsView, ClusterView, QueuesView } from "../../api/types.js";
import { number, percent, size } from "../format.js";
import type { Context, View } from "../page.js";
import { heading, table } from "../parts/basics.js";
import { queueBar, queueLegend, queueName } from "../parts/queue-tree.js";
import { type Child, h } from "../tree.js";

export async function loadQueues({ api, at }: Context): Promise<View> {
  const [{ capacity }, { queues }] = await Promise.all([
    api.get<ClusterView>(["cluster"], { at }),
    api.get<QueuesView>(["queues"], { at }),
  ]);
  const amount = (lead: string, amounts: AmountsView): Child => [h("b", {}, lead), h("small", {}, size(amounts))];
  const tree = table(queues, ({ path }) => path, [
    queueName,
    queueBar(capacity),
    { name: "Guarantee", cell: (queue) => amount(percent(queue.guaranteePercent / 100), queue.guarantee) },
    { name: "Use", cell: (queue) => amount(percent(queue.usedPercent / 100), queue.used) },
    { name: "Waiting", cell: (queue) => amount(number(queue.open), queue.waiting) },
    { name: "Max", kind: "number", cell: (queue) => percent(queue.maxPercent / 100) },
    { name: "Applications", kind: "number", cell: (queue) => number(queue.applications) },
    {
      name: "Policy",
      cell: ({ order, strategy, preemptible }) =>
        h("span.muted", {}, `${order.toLowerCase()} · ${strategy}${preemptible ? "" : " · not preemptible"}`),
    },
  ]);
  return { title: "Queues", draw: () => [heading("Queues", queueLegend), h("div.card", {}, tree)] };
}
