import type { ContainerView, NodeView, Page } from "../../api/types.js";
import { cursorsIn } from "../address.js";
import { clock, duration, number, percent, size } from "../format.js";
import type { Context, View } from "../page.js";
import { Badge, Card, Empty, Facts, Heading, Link, Pager, Stacked, Table } from "../parts/basics.js";
import { DrainButtons } from "../parts/drain.js";
import { loadEvents } from "../parts/events.js";
import { Figure, ResourceFigures } from "../parts/figures.js";
import { CpuUse, MemoryUse } from "../parts/real-use.js";
import { containerName, containerState } from "../states.js";

const pageLength = 200;

export async function loadNode(context: Context): Promise<View> {
  const { api, at, address, timeMs } = context;
  const name = address.path[1] ?? "";
  const cursors = cursorsIn(address);
  const node = await api.get<NodeView>(["nodes", name], { at });
  const [{ items, next }, events] = await Promise.all([
    api.get<Page<ContainerView>>(["containers"], { at, node: name, cursor: cursors.at(-1), limit: pageLength }),
    loadEvents(context, { node: name }),
  ]);
  const { rack, pool, host, version, attributes, drain, devices, containers, queued } = node;
  const facts = {
    Rack: (
      <Link to={["nodes"]} query={{ rack }}>
        {rack}
      </Link>
    ),
    Pool: (
      <Link to={["nodes"]} query={{ pool }}>
        {pool}
      </Link>
    ),
    Host: host,
    Version: version,
    "Drained by": drain && `${drain.author ?? "its health check"}${drain.message && `: ${drain.message}`}`,
    "Failing the work of": node.failing
      .map(({ user, failures, untilAtMs }) => `${user} (${failures} in a row; set aside until ${clock(untilAtMs)})`)
      .join(" · "),
    "Containers end at": !!drain?.deadlineAtMs && clock(drain.deadlineAtMs),
    "Allocated of each GPU": devices.map((usedMilli) => percent(usedMilli / 1000)).join(" · "),
    Attributes: Object.entries(attributes)
      .map((pair) => pair.join("="))
      .join(" · "),
  };
  const measured = items.some(({ cpuSeconds }) => cpuSeconds !== null);
  const list = (
    <Table
      rows={items}
      keyOf={({ id }) => id}
      columns={[
        {
          name: "Container",
          kind: "wide",
          cell: (each) => (
            <Stacked below={each.application}>
              <Link to={["applications", each.application]} query={{ container: each.id }}>
                {containerName(each)}
              </Link>
            </Stacked>
          ),
        },
        { name: "State", cell: (each) => <Badge state={containerState(each)} /> },
        {
          name: "Size",
          minor: true,
          cell: (each) => `${size(each.size)}${each.execution === "OPPORTUNISTIC" ? ", opportunistic" : ""}`,
        },
        measured && {
          name: "CPU used",
          kind: "bar",
          minor: true,
          cell: (each) => <CpuUse of={[each]} timeMs={timeMs} />,
        },
        measured && { name: "Peak memory", kind: "bar", minor: true, cell: (each) => <MemoryUse of={[each]} /> },
        { name: "Time", kind: "number", cell: ({ grantedAtMs }) => duration(timeMs - grantedAtMs) },
      ]}
    />
  );
  const body = (
    <>
      <Heading title={name} state={node.state}>
        <DrainButtons context={context} node={node} />
      </Heading>
      <div class="figures">
        <ResourceFigures of={node} />
        <Figure
          name="Running"
          value={number(containers - queued)}
          note={queued > 0 ? `containers · ${number(queued)} more queued` : "containers"}
        />
      </div>
      <div class="card">
        <Facts of={facts} />
      </div>
      <Card title="Containers">
        {items.length > 0 ? list : <Empty title="Nothing runs here" />}
        <Pager cursors={cursors} next={next} />
      </Card>
      {events}
    </>
  );
  return { title: name, body };
}
