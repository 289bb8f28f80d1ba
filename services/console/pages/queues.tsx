import type { VNode } from "preact";
import type { AmountsView, ClusterView, QueuesView, QueueUser, QueueUsersView } from "../../api/types.js";
import { hrefWith } from "../address.js";
import { number, percent, size } from "../format.js";
import type { Context, View } from "../page.js";
import { Card, Count, Empty, Filter, Heading, Link, Meter, Stacked, Table } from "../parts/basics.js";
import { resourceColumns } from "../parts/figures.js";
import { QueueLegend, queueBar, queueName } from "../parts/queue-tree.js";

const mostUsers = 200;

export async function loadQueues({ api, at, address }: Context): Promise<View> {
  const [cluster, { queues }, { users }] = await Promise.all([
    api.get<ClusterView>(["cluster"], { at }),
    api.get<QueuesView>(["queues"], { at }),
    api.get<QueueUsersView>(["queues", "users"], { at }),
  ]);
  // The root is guaranteed the whole of each pool.
  const pools = (queues[0]?.pools ?? []).map((pool) => ({ ...pool, capacity: pool.guarantee }));
  const chosen = pools.find(({ pool }) => pool === address.query.pool);
  const rows = queues.map((queue) => ({ ...queue, ...queue.pools.find(({ pool }) => pool === chosen?.pool) }));
  const poolOptions = [["", "All pools"] as const, ...pools.map(({ pool }) => [pool, pool] as const)];

  const body = (
    <>
      <Heading title="Queues">
        <QueueLegend />
        {pools.length > 1 && <Filter label="Pool" name="pool" options={poolOptions} />}
      </Heading>
      <section class="card" aria-label="Queues">
        <Table
          rows={rows}
          keyOf={({ path }) => path}
          columns={[
            queueName,
            queueBar((chosen ?? cluster).capacity),
            {
              name: "Guarantee",
              minor: true,
              cell: (queue) => amount(percent(queue.guaranteePercent / 100), queue.guarantee),
            },
            { name: "Allocated", cell: (queue) => amount(percent(queue.usedPercent / 100), queue.used) },
            { name: "Waiting", cell: (queue) => amount(number(queue.open), queue.waiting) },
            { name: "Max", kind: "number", minor: true, cell: (queue) => percent(queue.maxPercent / 100) },
            {
              name: "Applications",
              kind: "number",
              minor: true,
              cell: (queue) => <Count value={queue.applications} />,
            },
            {
              name: "Policy",
              minor: true,
              cell: ({ order, strategy, preemptible }) => (
                <span class="muted">{`${order.toLowerCase()} · ${strategy}${preemptible ? "" : " · not preemptible"}`}</span>
              ),
            },
          ]}
        />
      </section>
      {pools.length > 1 && (
        <Card title="Pools">
          <Table
            rows={pools}
            keyOf={({ pool }) => pool}
            columns={[
              { name: "Pool", cell: ({ pool }) => <a href={hrefWith({ pool })}>{pool}</a> },
              ...resourceColumns(cluster.capacity),
              { name: "Waiting", kind: "number", cell: ({ open }) => <Count value={open} tone="waiting" /> },
              {
                name: "",
                kind: "number",
                cell: ({ pool }) => (
                  <Link to={["nodes"]} query={{ pool }}>
                    Nodes
                  </Link>
                ),
              },
            ]}
          />
        </Card>
      )}
      <Shares users={users.filter(({ pool }) => pool === (chosen?.pool ?? pool))} byPool={pools.length > 1} />
    </>
  );
  return { title: "Queues", body };
}

function amount(lead: string, amounts: AmountsView): VNode {
  return (
    <>
      <b>{lead}</b>
      <small class="minor">{size(amounts)}</small>
    </>
  );
}

function Shares({ users, byPool }: { users: readonly QueueUser[]; byPool: boolean }): VNode {
  const rows = users
    .toSorted((a, b) => b.usedPercent - a.usedPercent || (b.pastUsePercent ?? 0) - (a.pastUsePercent ?? 0))
    .slice(0, mostUsers);
  const share = (value: number, tone: string, note: string): VNode => (
    <>
      <small>
        <b>{percent(value / 100)}</b> <span class="minor">{note}</span>
      </small>
      <Meter share={value / 100} tone={tone} />
    </>
  );
  const table = (
    <Table
      rows={rows}
      keyOf={({ pool, queue, user }) => `${pool} ${queue} ${user}`}
      columns={[
        {
          name: "User",
          kind: "subject",
          cell: ({ user, queue, pool }) => (
            <Stacked below={byPool ? `${queue} · pool ${pool}` : queue}>
              <Link to={["applications"]} query={{ user, queue, state: "LIVE" }}>
                {user}
              </Link>
            </Stacked>
          ),
        },
        {
          name: "Share now",
          kind: "bar",
          cell: ({ usedPercent, used }) => share(usedPercent, "cpu", usedPercent > 0 ? size(used) : ""),
        },
        users.some(({ pastUsePercent }) => pastUsePercent !== null) && {
          name: "Recent use",
          kind: "bar",
          cell: ({ pastUsePercent }) =>
            pastUsePercent !== null && share(pastUsePercent, "neutral", "by the queue's half-life"),
        },
        {
          name: "Applications",
          kind: "number",
          minor: true,
          cell: ({ applications }) => <Count value={applications} />,
        },
      ]}
    />
  );
  return (
    <Card title="Users' shares" tools={users.length > mostUsers && <span class="muted">The largest {mostUsers}</span>}>
      {rows.length > 0 ? table : <Empty title="Nobody has work here" />}
    </Card>
  );
}
