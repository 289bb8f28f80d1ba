import { address, adjust, hrefTo, hrefWith, type QueryChange } from "../address.js";
import { clock, words } from "../format.js";
import { atOf } from "../period.js";
import { type Child, h, type Tree, valueIn } from "../tree.js";

export interface Column<Row> {
  readonly name: string;
  /** A class for its cells. */
  readonly kind?: "number" | "wide" | "bar";
  cell(row: Row): Child;
}

const tones = new Map(
  Object.entries({
    good: ["ALIVE", "SUCCEEDED", "COMPLETED"],
    running: ["RUNNING", "LEASED"],
    waiting: ["WAITING", "HELD", "STARTING", "DRAINING", "PREEMPTED", "DISPLACED", "SHED"],
    bad: ["FAILED", "CRASHING", "LOST", "NODE_LOST", "OUT_OF_MEMORY", "TIME_LIMIT"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);

export function toneOf(state: string): string {
  return tones.get(state) ?? "neutral";
}

export function badge(state: string, tone = toneOf(state)): Tree {
  return h("span.badge", { class: tone }, words(state));
}

export function link(path: readonly string[], text: string, change: QueryChange = {}): Tree {
  return h("a", { href: hrefTo(path, change) }, text);
}

/** Leads to this page as it was then. */
export function momentLink(timeMs: number): Tree {
  return h("a.when", { href: hrefWith({ at: atOf(timeMs) }), title: "Show this page as it was then" }, clock(timeMs));
}

export function heading(title: Child, ...tools: Child[]): Tree {
  return h("header.heading", {}, h("h1", {}, title), h("div.tools", {}, tools));
}

export function card(title: string, tools: Child, ...body: Child[]): Tree {
  return h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div.tools", {}, tools)),
    body,
  );
}

export function empty(title: string, ...hint: Child[]): Tree {
  return h("div.empty", { key: "empty" }, h("strong", {}, title), hint.length > 0 && h("p", {}, hint));
}

/** Those without a value are left out. */
export function facts(entries: Readonly<Record<string, Child>>): Tree {
  const items = Object.entries(entries).map(
    ([name, value]) => value && h("div", { key: name }, h("dt", {}, name), h("dd", {}, value)),
  );
  return h("dl.facts", {}, items);
}

export function table<Row>(rows: readonly Row[], keyOf: (row: Row) => string | number, columns: Column<Row>[]): Tree {
  const line = (row: Row): Tree =>
    h(
      "tr",
      { key: keyOf(row) },
      columns.map(({ kind, cell }) => h("td", { class: kind }, cell(row))),
    );
  const head = h(
    "tr",
    {},
    columns.map(({ name, kind }) => h("th", { class: kind, scope: "col" }, name)),
  );
  return h("div.table", { key: "table" }, h("table", {}, h("thead", {}, head), h("tbody", {}, rows.map(line))));
}

export function meter(share: number, tone: string): Tree {
  return h("span.meter", { class: tone, style: { "--share": Math.min(1, share) } });
}

export function choice(
  label: string,
  options: readonly (readonly [value: string, name: string])[],
  value: string,
  onChoose: (value: string) => void,
): Tree {
  return h(
    "select",
    { key: label, "aria-label": label, value, on: { change: (event) => onChoose(valueIn(event)) } },
    options.map(([each, name]) => h("option", { value: each }, name)),
  );
}

/** A choice that is kept in the address. The first option is the default. */
export function filter(label: string, name: string, options: readonly (readonly [string, string])[]): Tree {
  return choice(label, options, address().query[name] ?? "", (value) => adjust({ [name]: value, cursor: null }));
}

export function searchBox(placeholder: string): Tree {
  return h("input", {
    type: "search",
    "aria-label": "Search",
    placeholder,
    maxlength: 200,
    value: address().query.search ?? "",
    on: { input: (event) => adjust({ search: valueIn(event), cursor: null }) },
  });
}

export function pager(next: string | number | null): Child {
  const later = address().query.cursor !== undefined;
  return (
    (later || next !== null) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      later && h("a.button", { key: "first", href: hrefWith({ cursor: null }) }, "First page"),
      next !== null && h("a.button", { key: "next", href: hrefWith({ cursor: next }) }, "Next page"),
    )
  );
}
