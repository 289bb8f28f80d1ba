import type { ApplicationView, ContainerView, Page, RequestView, WhyView } from "../../api/types.js";
import type { QueryChange } from "../address.js";
import { commandLine, counted, duration, number, size } from "../format.js";
import type { Context, View } from "../page.js";
import { badge, card, empty, facts, filter, heading, link, momentLink, pager, table } from "../parts/basics.js";
import { ask } from "../parts/dialog.js";
import { loadEvents } from "../parts/events.js";
import { logPanel } from "../parts/log-panel.js";
import { firstWait, timeline } from "../parts/timeline.js";
import { whyCard } from "../parts/why.js";
import { type Child, h, type Tree } from "../tree.js";
import { applicationBadge } from "./applications.js";

const pageLength = 500;
const mostRequests = 100;

const containerFilters = [
  ["", "All"],
  ["live", "Live"],
  ["failed", "Failed"],
  ["lastRun", "Last run of each"],
] as const;

export async function loadApplication(context: Context): Promise<View> {
  const { api, at, address, timeMs } = context;
  const { only, cursor, container } = address.query;
  const id = address.path[1] ?? "";
  const containersOf = (query: QueryChange): Promise<Page<ContainerView>> =>
    api.get(["applications", id, "containers"], { at, ...query });
  const narrowing = containerFilters.some(([name]) => name === only) && only ? { [only]: "true" } : {};
  const wanted = /^[1-9]\d*$/.test(container ?? "") ? Number(container) : null;

  // First and alone, since its failure is the one that says an application is unknown.
  const application = await api.get<ApplicationView>(["applications", id], { at });
  const [why, page, earliest, from, events] = await Promise.all([
    api.get<WhyView>(["applications", id, "why"], { at }),
    containersOf({ ...narrowing, cursor, limit: pageLength }),
    containersOf({ limit: 1 }),
    // Containers are paged by id, so this page starts with the one wanted.
    wanted === null ? null : containersOf({ cursor: wanted - 1, limit: 1 }),
    loadEvents(context, { application: id }),
  ]);
  const selected = from?.items.find((each) => each.id === wanted) ?? page.items[0];
  const log = selected && logPanel(context, selected);

  const { name, user, queue, openedAtMs, finishedAtMs, tags, priority, exitCode, message } = application;
  const summary = facts({
    Id: h("code", {}, id),
    User: link(["applications"], user, { user }),
    Queue: link(["applications"], queue, { queue }),
    Priority: priority !== 0 && String(priority),
    Tags: tags.join(", "),
    Master: application.kind === "MASTER" && `Attempt ${application.attempt}`,
    Submitted: momentLink(openedAtMs),
    Waited: firstWait(application, earliest.items[0]),
    Finished: finishedAtMs !== null && momentLink(finishedAtMs),
    Time: duration((finishedAtMs ?? timeMs) - openedAtMs),
    Holds: application.live > 0 && size(application.used),
    "Exit code": exitCode !== null && String(exitCode),
    Message: message,
  });
  const containers = card(
    "Containers",
    filter("Which containers", "only", containerFilters),
    page.items.length > 0
      ? timeline({ application, containers: page.items, selected: selected?.id, timeMs })
      : empty(earliest.items.length > 0 ? "No container matches" : "None has been granted"),
    pager(page.next),
  );
  const head = [
    heading([h("span", {}, name || id), applicationBadge(application)], killButton(context, application)),
    h("div.card", {}, summary),
    why.reasons.length > 0 && whyCard(why, timeMs),
    rejectionsCard(application),
    requestsCard(application),
    containers,
  ];
  return { title: name || id, draw: () => [head, log?.(), events] };
}

function killButton({ api, at, identity, reload }: Context, application: ApplicationView): Child {
  const { id, name, user, state, live, open } = application;
  const allowed = identity.role === "operator" || (identity.role === "user" && identity.user === user);
  if (!allowed || at !== undefined || state === "FINISHED" || state === "STOPPING") return null;
  const click = (): void =>
    ask({
      title: `Kill ${name || id}?`,
      body: h(
        "p",
        {},
        `This ends ${counted(live, "container")} of ${user} and drops ${number(open)} waiting. It cannot be undone.`,
      ),
      action: "Kill",
      dangerous: true,
      run: () => api.post(["applications", id, "kill"]).then(reload),
    });
  return h("button.danger", { on: { click } }, "Kill");
}

function requestsCard({ requests, moreRequests }: ApplicationView): Child {
  const more = moreRequests + Math.max(0, requests.length - mostRequests);
  const count = (name: string, tone: string, of: (request: RequestView) => number) =>
    ({
      name,
      kind: "number",
      cell: (request: RequestView): Tree =>
        h("span", { class: of(request) > 0 ? `tinted ${tone}` : "muted" }, number(of(request))),
    }) as const;
  const busyFirst =
    more > 0 ? requests.toSorted((a, b) => Math.sign(b.open + b.live) - Math.sign(a.open + a.live)) : requests;
  const list = table(busyFirst.slice(0, mostRequests), ({ id }) => id, [
    { name: "Request", cell: ({ id }) => h("b", {}, id) },
    { name: "Each", cell: eachOf },
    { name: "Command", kind: "wide", cell: commandOf },
    count("Waiting", "waiting", ({ open, retrying }) => open + retrying),
    count("Running", "running", ({ live }) => live),
    count("Succeeded", "good", ({ succeeded }) => succeeded),
    count("Failed", "bad", ({ failed, rejected }) => failed + rejected),
  ]);
  return requests.length > 0 && card("Requests", more > 0 && h("span.muted", {}, `and ${number(more)} more`), list);
}

function eachOf({ spec }: RequestView): Child {
  const named = Object.fromEntries(spec.size.named.map(({ name, amount }) => [name, amount]));
  const rules = [
    spec.gang && `gang ${spec.gang}`,
    spec.execution === "OPPORTUNISTIC" && "opportunistic",
    spec.where && `where ${spec.where}`,
    spec.constraint,
  ];
  return [size({ ...spec.size, named }), h("small", {}, rules.filter(Boolean).join(" · "))];
}

function commandOf({ spec: { launch } }: RequestView): Tree {
  if (launch === null) return h("span.muted", {}, "None: its containers are leases");
  if (launch.command.length === 0 && !launch.image)
    return h("span.muted", {}, "Shown only to its owner and to operators");
  const image = launch.image && h("small", {}, `in ${launch.image}`);
  return h("div", {}, launch.command.length > 0 && h("code.command", {}, commandLine(launch.command)), image);
}

function rejectionsCard({ rejections }: ApplicationView): Child {
  const lines = rejections.map(({ request, count, reason, message, rejectedAtMs }) =>
    h(
      "li",
      {},
      badge(reason, "bad"),
      h("span", {}, h("b", {}, `${number(count)} of ${request}: `), message),
      momentLink(rejectedAtMs),
    ),
  );
  return lines.length > 0 && card("Rejections", null, h("ul.reasons", {}, lines));
}
