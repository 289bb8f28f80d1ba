import type { ApplicationSummary, Page } from "../../api/types.js";
import { hrefWith } from "../address.js";
import { clock, duration, number, size, words } from "../format.js";
import type { Context, View } from "../page.js";
import { badge, empty, filter, heading, link, pager, searchBox, table } from "../parts/basics.js";
import { type Child, h, type Tree } from "../tree.js";

const pageLength = 100;
const states = ["LIVE", "WAITING", "HELD", "RUNNING", "CRASHING", "SUCCEEDED", "FAILED", "KILLED"];

export function applicationBadge({ state, outcome }: ApplicationSummary): Tree {
  return badge(state === "FINISHED" ? (outcome ?? state) : state);
}

/** Shows a filter that a link has set, and takes it off. */
export function chip(name: string, value: string | undefined): Child {
  const href = hrefWith({ [name]: null, cursor: null });
  return value && h("a.button", { key: name, href, title: "Remove this filter" }, `${words(name)} ${value} ×`);
}

export async function loadApplications({ api, at, address, timeMs }: Context): Promise<View> {
  const { search, state, user, queue, cursor } = address.query;
  const query = { at, search, state, user, queue, cursor, limit: pageLength };
  const { items, next } = await api.get<Page<ApplicationSummary>>(["applications"], query);
  const count = (value: number, tone = ""): Tree => h("span", { class: value > 0 ? tone : "muted" }, number(value));
  const list = table(items, ({ id, openedAtMs }) => `${id} ${openedAtMs}`, [
    {
      name: "Application",
      kind: "wide",
      cell: ({ id, name }) => [link(["applications", id], name || id), name && name !== id && h("small", {}, id)],
    },
    { name: "State", cell: applicationBadge },
    { name: "User", cell: (each) => each.user },
    { name: "Queue", cell: (each) => each.queue },
    { name: "Running", kind: "number", cell: ({ live }) => count(live) },
    { name: "Waiting", kind: "number", cell: ({ open }) => count(open, "tinted waiting") },
    { name: "Holds", cell: ({ used }) => h("span.muted", {}, size(used)) },
    { name: "Submitted", cell: ({ openedAtMs }) => clock(openedAtMs) },
    { name: "Time", kind: "number", cell: (each) => duration((each.finishedAtMs ?? timeMs) - each.openedAtMs) },
  ]);
  const none =
    search || state || user || queue || cursor
      ? empty("No application matches", link(["applications"], "Show all"))
      : empty("No applications yet", "Start one with ", h("code", {}, "heddle run -- echo hello"));
  return {
    title: "Applications",
    draw: () => [
      heading(
        "Applications",
        chip("user", user),
        chip("queue", queue),
        searchBox("Name, id, user, queue or tag"),
        filter("State", "state", [["", "Any state"], ...states.map((each) => [each, words(each)] as const)]),
      ),
      h("div.card", {}, items.length > 0 ? list : none, pager(next)),
    ],
  };
}
