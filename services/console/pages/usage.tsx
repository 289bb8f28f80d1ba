import type { VNode } from "preact";
import type { UsageRow, UsageView } from "../../api/types.js";
import { address, adjust } from "../address.js";
import { number, percent, shareOf } from "../format.js";
import type { Context, View } from "../page.js";
import { Card, type Column, Empty, Filter, Heading, Meter, Table } from "../parts/basics.js";
import { Download } from "../parts/download.js";
import { Figure } from "../parts/figures.js";
import { atOf } from "../period.js";
import { nameOf } from "../states.js";

const mostRows = 200;
const dayMs = 86_400_000;

/** A team is a queue just below the root, with all that is below it. */
const groupings = [
  { value: "", name: "By team", by: "queue", depth: 1 },
  { value: "team-user", name: "By team and user", by: "queue,user", depth: 1 },
  { value: "queue", name: "By queue", by: "queue" },
  { value: "user", name: "By user", by: "user" },
  { value: "pool", name: "By pool", by: "pool" },
  { value: "application", name: "By application", by: "application,user" },
] as const;

const periods = [
  ["", "This month"],
  ["last-month", "Last month"],
  ["today", "Today"],
  ["7d", "The last 7 days"],
  ["30d", "The last 30 days"],
  ["days", "Between two days"],
] as const;

const hours = [
  { key: "cpuHours", name: "Core-hours", tone: "cpu" },
  { key: "memoryGiBHours", name: "GiB-hours", tone: "memory" },
  { key: "gpuHours", name: "GPU-hours", tone: "gpu" },
] as const;

export async function loadUsage({ api, address: { query }, timeMs }: Context): Promise<View> {
  const grouping = groupings.find(({ value }) => value === query.by) ?? groupings[0];
  const depth = "depth" in grouping ? grouping.depth : null;
  const [fromMs, endMs] = periodOf(query, timeMs);
  const toMs = Math.max(fromMs, Math.min(endMs, timeMs));
  const measured = query.measured === "true";
  const asked = { from: atOf(fromMs), to: atOf(toMs), by: grouping.by, depth, measured: String(measured) };
  const { by, rows } = await api.get<UsageView>(["usage"], asked);

  const total = (key: (typeof hours)[number]["key"] | "measuredCpuHours"): number =>
    rows.reduce((sum, row) => sum + (row[key] ?? 0), 0);
  const shown = hours
    .map((each) => ({ ...each, all: total(each.key) }))
    .filter(({ key, all }) => key !== "gpuHours" || all > 0);
  const amount = (value: number): string => (value > 0 && value < 0.01 ? "<0.01" : number(Number(value.toFixed(2))));
  const columns = [
    ...by.map(
      (key): Column<UsageRow> => ({
        name: key === "queue" && depth ? "Team" : nameOf(key),
        kind: "subject",
        cell: (row) => String(row[key]),
      }),
    ),
    ...shown.map(
      ({ key, name, tone, all }): Column<UsageRow> => ({
        name,
        kind: "bar",
        minor: key === "memoryGiBHours",
        cell: (row) => (
          <>
            <small>
              <b>{amount(row[key])}</b> · {percent(shareOf(row[key], all))}
            </small>
            <Meter share={shareOf(row[key], all)} tone={tone} />
          </>
        ),
      }),
    ),
  ];
  const days = [fromMs, Math.max(fromMs, toMs - 1)].map(dayOf);
  const download = (
    label: string,
    path: string[],
    parameters: typeof asked | Record<string, string>,
    command: string,
  ): VNode => (
    <Download
      api={api}
      path={path}
      query={parameters}
      fileName={`${path.at(-1)?.replace(".csv", "")}-${days.join("-to-")}.csv`}
      label={label}
      command={command}
    />
  );
  const tools = (
    <>
      {rows.length > mostRows && <span class="muted">The largest {mostRows}; the CSV has all</span>}
      {download("Download CSV", ["usage.csv"], asked, "heddle usage")}
      {download(
        "Each application as CSV",
        ["export", "applications"],
        { from: asked.from, to: asked.to, format: "csv" },
        "heddle export",
      )}
    </>
  );
  const body = (
    <>
      <Heading title="Usage">
        <Filter label="Group" name="by" options={groupings.map(({ value, name }) => [value, name])} />
        <Filter
          label="Hours"
          name="measured"
          options={[
            ["", "Allocated"],
            ["true", "Allocated, and really used"],
          ]}
        />
        <Filter label="Period" name="period" options={periods} />
        {query.period === "days" && <DayField label="First day" name="from" day={dayOf(fromMs)} />}
        {query.period === "days" && <DayField label="Last day" name="to" day={dayOf(endMs - 1)} />}
      </Heading>
      <div class="figures">
        {shown.map(({ name, all }) => (
          <Figure key={name} name={name} value={amount(all)} note="allocated" />
        ))}
        {measured && (
          <Figure
            name="CPU time"
            value={amount(total("measuredCpuHours"))}
            note="core-hours really used by finished containers"
          />
        )}
      </div>
      <Card title={[...new Set(days)].join(" to ")} tools={tools}>
        {rows.length > 0 ? (
          <Table
            rows={rows.toSorted((a, b) => b.cpuHours - a.cpuHours).slice(0, mostRows)}
            keyOf={(row) => by.map((key) => row[key]).join(" ")}
            columns={[
              ...columns,
              measured && { name: "CPU time", kind: "number", cell: (row) => amount(row.measuredCpuHours ?? 0) },
            ]}
          />
        ) : (
          <Empty title={endMs <= fromMs ? "The last day is before the first" : "Nothing ran in this period"} />
        )}
      </Card>
    </>
  );
  return { title: "Usage", body, isReport: true };
}

/** Days and months are those of the browser's zone, as at the moment on show. */
function periodOf(
  { period, from, to }: Readonly<Record<string, string>>,
  timeMs: number,
): [fromMs: number, toMs: number] {
  const now = new Date(timeMs);
  const month = (later: number): number => new Date(now.getFullYear(), now.getMonth() + later).getTime();
  const midnight = (day = "", later = 0): number => {
    const date = new Date(`${day}T00:00`);
    return date.setDate(date.getDate() + later);
  };
  switch (period) {
    case "last-month":
      return [month(-1), month(0)];
    case "today":
      return [midnight(dayOf(timeMs)), timeMs];
    case "7d":
    case "30d":
      return [timeMs - Number.parseInt(period, 10) * dayMs, timeMs];
    case "days":
      return [midnight(from) || month(0), midnight(to, 1) || midnight(dayOf(timeMs), 1)];
    default:
      return [month(0), timeMs];
  }
}

function dayOf(timeMs: number): string {
  return atOf(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000).slice(0, 10);
}

function DayField({ label, name, day }: { label: string; name: string; day: string }): VNode {
  // A year that is half typed is far in the past.
  const change = (value: string): void => void (value > "1970" && adjust({ [name]: value }));
  return (
    <input
      type="date"
      aria-label={label}
      defaultValue={address().query[name] ?? day}
      onChange={({ currentTarget }) => change(currentTarget.value)}
    />
  );
}
