import type { Reason, WhyView } from "../../api/types.js";
import { counted, duration } from "../format.js";
import { h, type Tree } from "../tree.js";
import { badge, card } from "./basics.js";

export function whyCard({ reasons, moreReasons, summary }: WhyView, timeMs: number): Tree {
  const line = ({ request, cause, message, sinceAtMs }: Reason): Tree =>
    h(
      "li",
      {},
      badge(cause, "waiting"),
      h("span", {}, request !== null && h("b", {}, `${request}: `), message),
      sinceAtMs !== null && h("span.muted", {}, `for ${duration(timeMs - sinceAtMs)}`),
    );
  return card(
    "Why it waits",
    h("span.muted", {}, summary),
    h(
      "ul.reasons",
      {},
      reasons.map(line),
      moreReasons > 0 && h("li.muted", {}, `and ${counted(moreReasons, "more reason")}`),
    ),
  );
}
