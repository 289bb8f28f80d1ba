import type { HistoryPage } from "../../api/types.js";
import type { QueryChange } from "../address.js";
import type { Context } from "../page.js";
import { h, type Tree } from "../tree.js";
import { card, empty, momentLink } from "./basics.js";

const mostEvents = 50;

export async function loadEvents({ api, at }: Context, about: QueryChange): Promise<Tree> {
  const { items } = await api.get<HistoryPage>(["history"], { ...about, to: at, last: mostEvents });
  const lines = items
    .toReversed()
    .map(({ revision, position, timeMs, text }) =>
      h("li", { key: `${revision}.${position}` }, momentLink(timeMs), h("span", {}, text)),
    );
  return card(
    "Events",
    items.length === mostEvents && h("span.muted", {}, `The latest ${mostEvents}`),
    items.length > 0 ? h("ol.events", {}, lines) : empty("Nothing has happened yet"),
  );
}
