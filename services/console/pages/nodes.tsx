import type { ClusterView, NodeView } from "../../api/types.js";
import { cursorsIn } from "../address.js";
import { counted, number } from "../format.js";
import type { Context, View } from "../page.js";
import {
  Badge,
  Chip,
  Count,
  Empty,
  Filter,
  Heading,
  Link,
  Pager,
  SearchBox,
  stateOptions,
  Table,
} from "../parts/basics.js";
import { DrainButtons } from "../parts/drain.js";
import { resourceColumns } from "../parts/figures.js";
import { NoNodes } from "../parts/racks.js";

const pageLength = 100;
const states = ["ALIVE", "DRAINING", "DRAINED", "LOST"];

export async function loadNodes(context: Context): Promise<View> {
  const { api, at, address } = context;
  const { search = "", state, rack, pool } = address.query;
  const cluster = await api.get<ClusterView>(["cluster"], { at });
  const nodes = await api.nodes(cluster.revision, at);
  const text = search.trim().toLowerCase();
  const matches = nodes.filter(
    (node) =>
      (state ?? node.state) === node.state &&
      (rack ?? node.rack) === node.rack &&
      (pool ?? node.pool) === node.pool &&
      (text === "" || searchText(node).includes(text)),
  );
  const cursors = cursorsIn(address);
  const start = Math.max(0, Number(cursors.at(-1)) || 0);
  const shown = matches.slice(start, start + pageLength);
  const list = (
    <Table
      rows={shown}
      keyOf={({ name }) => name}
      columns={[
        { name: "Node", kind: "subject", cell: ({ name }) => <Link to={["nodes", name]}>{name}</Link> },
        { name: "State", cell: (node) => <Badge state={node.state} /> },
        { name: "Rack", minor: true, cell: (node) => node.rack },
        nodes.some((node) => node.pool !== nodes[0]?.pool) && { name: "Pool", minor: true, cell: (node) => node.pool },
        ...resourceColumns(cluster.capacity).map((column) => ({ ...column, minor: true })),
        { name: "Containers", kind: "number", cell: ({ containers }) => <Count value={containers} /> },
        { name: "", kind: "number", cell: (node) => <DrainButtons context={context} node={node} /> },
      ]}
    />
  );
  const none = (
    <Empty title="No node matches">
      <Link to={["nodes"]}>Show all</Link>
    </Empty>
  );
  const body = (
    <>
      <Heading title="Nodes">
        <span class="muted">
          {matches.length < nodes.length && `${number(matches.length)} of `}
          {counted(nodes.length, "node")}
        </span>
        <Chip name="rack" value={rack} />
        <Chip name="pool" value={pool} />
        <SearchBox hint="Name, rack, host or attribute" />
        <Filter label="State" name="state" options={stateOptions(states)} />
      </Heading>
      <div class="card">
        {shown.length > 0 ? list : nodes.length > 0 ? none : <NoNodes />}
        <Pager cursors={cursors} next={start + pageLength < matches.length ? start + pageLength : null} />
      </div>
    </>
  );
  return { title: "Nodes", body };
}

function searchText({ name, rack, host, attributes }: NodeView): string {
  return [name, rack, host, ...Object.entries(attributes).map((pair) => pair.join("="))].join("\n").toLowerCase();
}
