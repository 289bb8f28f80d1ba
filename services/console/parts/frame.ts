import { address, hrefTo } from "../address.js";
import { clock, sentence } from "../format.js";
import type { Screen } from "../screen.js";
import { type Child, h, type Tree } from "../tree.js";
import { switchTheme } from "./theme.js";
import { timeBar } from "./time-bar.js";

const sections = [
  ["Overview", []],
  ["Queues", ["queues"]],
  ["Applications", ["applications"]],
  ["Nodes", ["nodes"]],
] as const;

export function brand(): Child {
  return [h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }), "Heddle"];
}

export function frame(screen: Screen, signOut: () => void): Tree {
  const { identity, period, shown, trouble, behind } = screen;
  const { path, query } = address();
  const skip = (): void => document.querySelector("main")?.focus();
  const links = sections.map(([name, target]) =>
    h("a", { href: hrefTo(target), "aria-current": target[0] === path[0] && "page" }, name),
  );
  return h(
    "div.frame",
    { key: "frame", class: query.at !== undefined && "past" },
    h("button.skip", { on: { click: skip } }, "Skip to the page"),
    h(
      "header.top",
      {},
      h("a.brand", { href: hrefTo([]) }, brand()),
      h("nav", { "aria-label": "Sections" }, links),
      identity && h("span.identity", {}, identity.user, h("span.muted", {}, ` · ${identity.role}`)),
      h("button.quiet.theme", { "aria-label": "Switch between light and dark", on: { click: switchTheme } }),
      h("button.quiet", { on: { click: signOut } }, "Sign out"),
    ),
    period && timeBar(period, trouble !== null),
    h(
      "main",
      { key: shown?.address.path.join("/"), tabindex: -1, "aria-busy": String(behind) },
      trouble !== null &&
        !!shown?.timeMs &&
        h(
          "p.banner.bad",
          { role: "alert" },
          `${sentence(trouble)}. This is the cluster at ${clock(shown.timeMs)}. Trying again…`,
        ),
      period &&
        (period.atMs ?? period.nowMs) < period.firstMs &&
        h("p.banner.waiting", { key: "early" }, `This is before the cluster began, at ${clock(period.firstMs)}.`),
      shown ? shown.view.draw() : h("p.empty", {}, "Loading…"),
    ),
  );
}
