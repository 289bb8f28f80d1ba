import type { UsageQuery, UsageRow, UsageView } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Projection } from "../history/projection.js";
import { accountKeys, consumptionOfAccounts } from "../history/usage.js";
import { oneOf } from "../views/paging.js";
import { addHours, type HourColumn, type Hours, hourColumns, reservedColumns, reservedHours } from "./hours.js";
import { attributeNames } from "./node-descriptions.js";
import type { Period } from "./runs.js";
import { sumsOfContainers, type Values } from "./sums.js";

const builtInKeys: readonly string[] = [...accountKeys, "application", "node", "pool"];

/** The running totals answer at once where they can. Other questions add up every container of the period. */
export async function usageView(projection: Projection, period: Period, query: UsageQuery): Promise<UsageView> {
  const by = groupingKeys(projection, query.by ?? "user,queue", period.head);
  const groups = new Groups(by, query.measured ? hourColumns : reservedColumns, query.depth);
  if (!query.measured && by.every((key) => accountKeys.includes(key))) {
    for (const { names, amountMs } of consumptionOfAccounts(projection, period.from, period.to)) {
      const values = by.map((key) => names[accountKeys.indexOf(key)] ?? null);
      groups.add(values, reservedHours(amountMs, 1));
    }
  } else {
    for await (const sums of sumsOfContainers(projection, period, by)) {
      for (const { values, hours } of sums) groups.add(values, hours);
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
