import type { AmountsView } from "../../api/types.js";
import { counted, number, percent, resources, shareOf } from "../format.js";
import { type Child, h, type Tree } from "../tree.js";
import { meter } from "./basics.js";

export function figure(name: string, value: string, ...notes: Child[]): Tree {
  return h("section.card.figure", { key: name, "aria-label": name }, h("h2", {}, name), h("strong", {}, value), notes);
}

export function note(...text: Child[]): Tree {
  return h("p.muted", {}, text);
}

/** One for each resource that the cluster or the node has. */
export function useFigures(holder: Readonly<Record<"capacity" | "used" | "opportunistic", AmountsView>>): Child {
  const { capacity, used, opportunistic } = holder;
  const plain = resources.map(({ key, name, tone, ratio }) => {
    if (key === "gpuMilli" && capacity[key] === 0) return null;
    const share = shareOf(used[key], capacity[key]);
    const extra = opportunistic[key] > 0 && ` · ${percent(shareOf(opportunistic[key], capacity[key]))} opportunistic`;
    return figure(name, percent(share), note(ratio(used[key], capacity[key]), extra), meter(share, tone));
  });
  const held = new Map(Object.entries(used.named));
  const named = Object.entries(capacity.named).map(([name, all]) => {
    const share = shareOf(held.get(name) ?? 0, all);
    return figure(
      name,
      percent(share),
      note(`${number(held.get(name) ?? 0)} / ${counted(all, "unit")}`),
      meter(share, "neutral"),
    );
  });
  return [plain, named];
}
