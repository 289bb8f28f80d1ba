import type { VNode } from "preact";
import type { ApplicationSummary, Page } from "../../api/types.js";
import { runningCount, waitingCount } from "../../read-model/views/counts.js";
import { cursorsIn } from "../address.js";
import { clock, duration, size } from "../format.js";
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
  Stacked,
  stateOptions,
  Table,
} from "../parts/basics.js";
import { applicationState } from "../states.js";

const pageLength = 100;
const states = ["LIVE", "WAITING", "HELD", "RUNNING", "CRASHING", "SUCCEEDED", "FAILED", "KILLED"];

export async function loadApplications({ api, at, address, identity, timeMs }: Context): Promise<View> {
  const { search, state, user, queue } = address.query;
  const cursors = cursorsIn(address);
  const query = { at, search, state, user, queue, cursor: cursors.at(-1), limit: pageLength };
  const { items, next } = await api.get<Page<ApplicationSummary>>(["applications"], query);
  const list = (
    <Table
      rows={items}
      keyOf={({ id, openedAtMs }) => `${id} ${openedAtMs}`}
      columns={[
        {
          name: "Application",
          kind: "wide",
          cell: ({ id, name }) => (
            <Stacked below={name !== id && id}>
              <Link to={["applications", id]}>{name || id}</Link>
            </Stacked>
          ),
        },
        { name: "State", cell: (each) => <Badge state={applicationState(each)} /> },
        { name: "User", minor: true, cell: (each) => each.user },
        { name: "Queue", minor: true, cell: (each) => each.queue },
        { name: "Running", kind: "number", cell: (each) => <Count value={runningCount(each)} /> },
        {
          name: "Waiting",
          kind: "number",
          cell: (each) => <Count value={waitingCount(each)} tone="waiting" />,
        },
        { name: "Allocated", minor: true, cell: ({ used }) => <span class="muted">{size(used)}</span> },
        { name: "Submitted", minor: true, cell: ({ openedAtMs }) => clock(openedAtMs) },
        {
          name: "Time",
          kind: "number",
          minor: true,
          cell: (each) => duration((each.finishedAtMs ?? timeMs) - each.openedAtMs),
        },
      ]}
    />
  );
  const body = (
    <>
      <Heading title="Applications">
        {user === undefined && (
          <Link to={["applications"]} query={{ search, state, queue, user: identity.user }}>
            Only mine
          </Link>
        )}
        <Chip name="user" value={user} />
        <Chip name="queue" value={queue} />
        <SearchBox hint="Name, id, user, queue or tag" />
        <Filter label="State" name="state" options={stateOptions(states)} />
      </Heading>
      <div class="card">
        {items.length > 0 ? list : <None filtered={Boolean(search || state || user || queue || cursors.length)} />}
        <Pager cursors={cursors} next={next} />
      </div>
    </>
  );
  return { title: "Applications", body };
}

function None({ filtered }: { filtered: boolean }): VNode {
  return filtered ? (
    <Empty title="No application matches">
      <Link to={["applications"]}>Show all</Link>
    </Empty>
  ) : (
    <Empty title="No applications yet">
      Start one with <code>heddle run -- echo hello</code>
    </Empty>
  );
}
