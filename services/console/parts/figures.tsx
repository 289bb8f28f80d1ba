import type { ComponentChildren, VNode } from "preact";
import type { AmountsView } from "../../api/types.js";
import { counted, number, percent, resources, shareOf } from "../format.js";
import { type Column, Meter } from "./basics.js";

interface Properties {
  readonly name: string;
  readonly value: string;
  readonly note: ComponentChildren;
  readonly children?: ComponentChildren;
}

export function Figure({ name, value, note, children }: Properties): VNode {
  return (
    <section class="card figure" aria-label={name}>
      <h2>{name}</h2>
      <strong>{value}</strong>
      <p class="muted">{note}</p>
      {children}
    </section>
  );
}

/** One for each resource that the cluster or the node has. */
export function ResourceFigures({ of }: { of: Record<"capacity" | "used" | "opportunistic", AmountsView> }): VNode {
  const { capacity, used, opportunistic } = of;
  const figure = (name: string, tone: string, share: number, note: string): VNode => (
    <Figure key={`${tone} ${name}`} name={name} value={percent(share)} note={note}>
      <Meter share={share} tone={tone} />
    </Figure>
  );
  const plain = resources
    .filter(({ key }) => key !== "gpuMilli" || capacity[key] > 0)
    .map(({ key, name, tone, ratio }) => {
      const extra =
        opportunistic[key] > 0 ? ` · ${percent(shareOf(opportunistic[key], capacity[key]))} opportunistic` : "";
      return figure(name, tone, shareOf(used[key], capacity[key]), ratio(used[key], capacity[key]) + extra);
    });
  const held = new Map(Object.entries(used.named));
  const named = Object.entries(capacity.named).map(([name, all]) => {
    const amount = held.get(name) ?? 0;
    return figure(name, "neutral", shareOf(amount, all), `${number(amount)} / ${counted(all, "unit")}`);
  });
  return <>{[...plain, ...named]}</>;
}

/** For a table of nodes or pools. A narrow screen keeps only the first. */
export function resourceColumns(cluster: AmountsView): Column<Record<"capacity" | "used", AmountsView>>[] {
  return resources
    .filter(({ key }) => key !== "gpuMilli" || cluster[key] > 0)
    .map(({ key, name, tone, ratio }, place) => ({
      name,
      kind: "bar",
      minor: place > 0,
      cell: ({ used, capacity }) =>
        capacity[key] > 0 && (
          <>
            <small>{ratio(used[key], capacity[key])}</small>
            <Meter share={shareOf(used[key], capacity[key])} tone={tone} />
          </>
        ),
    }));
}
