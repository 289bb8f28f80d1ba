import type { UsageQuery, UsageRow, UsageView } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Projection } from "../history/projection.js";
import { accountKeys, consumptionOfAccounts } from "../history/usage.js";
import { oneOf } from "../views/paging.js";
import {
  addHours,
  type HourColumn,
  type Hours,
  hourColumns,
  measuredHours,
  reservedColumns,
  reservedHours,
} from "./hours.js";
import { attributeNames } from "./node-descriptions.js";
import { type Period, type Run, RunReader } from "./runs.js";

const builtInKeys: readonly string[] = [...accountKeys, "application", "node", "pool"];

/** Null where a node lacks the attribute. */
type Values = readonly (string | null)[];

/** The running totals answer at once where they can. Other questions read every container of the period. */
export async function usageView(projection: Projection, period: Period, query: UsageQuery): Promise<UsageView> {
  const by = groupingKeys(projection, query.by ?? "user,queue", period.head);
  const groups = new Groups(by, query.measured ? hourColumns : reservedColumns, query.depth);
  if (!query.measured && by.every((key) => accountKeys.includes(key))) {
    for (const { names, amountMs } of consumptionOfAccounts(projection, period.from, period.to)) {
      const values = by.map((key) => names[accountKeys.indexOf(key)] ?? null);
      groups.add(values, reservedHours(amountMs, 1));
    }
  } else {
    const reader = new RunReader(projection, period);
    for await (const owner of reader.applications()) {
      for await (const runs of reader.runsOf(owner)) {
        for (const run of runs) {
          const add = (opportunistic: boolean, hours: Hours): void =>
            groups.add(
              by.map((key) => groupOf(key, run, opportunistic)),
              hours,
            );
          if (run.guaranteedMs > 0) add(false, reservedHours(run.size, run.guaranteedMs));
          if (run.opportunisticMs > 0) add(true, reservedHours(run.size, run.opportunisticMs));
          if (query.measured) add(run.container.opportunistic === 1, measuredHours(run, period));
        }
      }
    }
  }
  return { fromAtMs: period.from.timeMs, toAtMs: period.to.timeMs, by, rows: groups.rows() };
}

function groupingKeys(projection: Projection, text: string, head: number): string[] {
  const keyOf = (name: string): string => {
    if (builtInKeys.includes(name)) return name;
    const taken: readonly string[] = [...builtInKeys, ...hourColumns];
    const attributes = attributeNames(projection, head).filter((each) => !taken.includes(each));
    return attributes.includes(name) ? name : oneOf("what usage is grouped by", name, [...builtInKeys, ...attributes]);
  };
  return [
    ...new Set(
      text
        .split(",")
        .map((name) => name.trim())
        .filter(Boolean)
        .map(keyOf),
    ),
  ];
}

function groupOf(key: string, { owner, container, node }: Run, opportunistic: boolean): string | null {
  switch (key) {
    case "user":
      return owner.user;
    case "queue":
      return container.queue;
    case "execution":
      return opportunistic ? "OPPORTUNISTIC" : "GUARANTEED";
    case "application":
      return owner.id;
    case "pool":
      return node.pool;
    default:
      return node.attributes.get(key) ?? null;
  }
}

class Groups {
  readonly #by: readonly string[];
  readonly #columns: readonly HourColumn[];
  readonly #depth: number | undefined;
  readonly #sums = new Map<string, { readonly values: Values; readonly sum: Hours }>();

  /** With a depth, each queue counts toward its ancestor that many levels below root. */
  constructor(by: readonly string[], columns: readonly HourColumn[], depth: number | undefined) {
    if (depth !== undefined && !by.includes("queue")) throw new InputError("a depth needs usage grouped by queue");
    if (depth === 0) throw new InputError("a depth is at least 1, which means the children of root");
    this.#by = by;
    this.#columns = columns;
    this.#depth = depth;
  }

  add(leaves: Values, hours: Hours): void {
    if (!this.#columns.some((column) => hours[column])) return;
    const depth = this.#depth;
    const values = leaves.map((value, i) =>
      depth !== undefined && this.#by[i] === "queue"
        ? String(value)
            .split(".", depth + 1)
            .join(".")
        : value,
    );
    const key = values.map((value) => value ?? "\x01").join("\0");
    const group = this.#sums.get(key) ?? { values, sum: {} };
    if (this.#sums.set(key, group).size > limits.usageRows) {
      throw new InputError(
        `that makes over ${limits.usageRows} rows: choose a shorter period or fewer keys, or export a table`,
      );
    }
    addHours(group.sum, hours, this.#columns);
  }

  rows(): UsageRow[] {
    return [...this.#sums]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(
        ([, { values, sum }]) =>
          ({ ...Object.fromEntries(this.#by.map((key, i) => [key, values[i]])), ...sum }) as UsageRow,
      );
  }
}
