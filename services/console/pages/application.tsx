import type { ComponentChildren, VNode } from "preact";
import type { ApplicationView, ContainerView, Page, WhyView } from "../../api/types.js";
import { cursorsIn, hrefWith, type QueryChange } from "../address.js";
import { clock, duration, number, relative, size } from "../format.js";
import type { Context, View } from "../page.js";
import { Badge, Card, Empty, Facts, Filter, Heading, Link, MomentLink, Pager, SearchBox } from "../parts/basics.js";
import { loadEvents } from "../parts/events.js";
import { JobActions } from "../parts/job-actions.js";
import { LogPanel } from "../parts/log-panel.js";
import { type Progress, progressOf, RequestTable, StepGraph } from "../parts/requests.js";
import { Timeline } from "../parts/timeline.js";
import { Reasons } from "../parts/why.js";
import { atOf } from "../period.js";
import { applicationState } from "../states.js";

const pageLength = 200;
/** For the real use of requests that have no container on the page. */
const [sampledRequests, sampleLength] = [10, 20];
/** A shorter wait is only the time that scheduling takes. */
const noticeableWaitMs = 1_000;

const containerFilters = [
  ["", "Any state"],
  ["live", "Not finished"],
  ["failed", "Failed"],
  ["lastRun", "Last run of each"],
] as const;

type FindContainers = (query: QueryChange) => Promise<Page<ContainerView>>;

export async function loadApplication(context: Context): Promise<View> {
  const { api, at, address, timeMs } = context;
  const { only, request } = address.query;
  const id = address.path[1] ?? "";
  const cursors = cursorsIn(address);
  const find: FindContainers = (query) => api.get(["applications", id, "containers"], { at, ...query });
  const index = address.query.index?.trim() || undefined;
  const isIndex = index === undefined || /^\d{1,9}$/.test(index);
  const narrowing = containerFilters.some(([name]) => name === only) && only ? { [only]: "true" } : {};
  const isFiltered = Boolean(only || request || index);

  // First and alone, since its failure is the one that says an application is unknown.
  const application = await api.get<ApplicationView>(["applications", id], { at });
  const [why, page, earliest, events] = await Promise.all([
    api.get<WhyView>(["applications", id, "why"], { at }),
    isIndex
      ? find({ ...narrowing, request, index, cursor: cursors.at(-1), limit: pageLength })
      : { items: [], next: null },
    find({ limit: 1 }),
    loadEvents(context, { application: id }),
  ]);
  const steps = progressOf(application.requests);
  const [log, samples] = await Promise.all([
    loadLog(context, application, page.items, isFiltered || cursors.length > 0, find),
    loadSamples(steps, page.items, find),
  ]);

  const requestOptions = [["", "Any request"] as const, ...steps.map(({ request: { id } }) => [id, id] as const)];
  const filters = (
    <>
      {application.requests.length > 1 && <Filter label="Request" name="request" options={requestOptions} />}
      <SearchBox label="Index" name="index" hint="Index" />
      <Filter label="Which containers" name="only" options={containerFilters} />
    </>
  );
  const none = (
    <Empty title={earliest.items.length > 0 ? "No container matches" : "None has been granted"}>
      {!isIndex && "An index is a whole number."}
    </Empty>
  );
  const body = (
    <>
      <Heading title={application.name || id} state={applicationState(application)}>
        <JobActions context={context} application={application} />
      </Heading>
      <div class="card">
        <Facts of={factsOf(application, why, earliest.items[0], timeMs)} />
      </div>
      <StepGraph steps={steps} chosen={request} />
      {why.reasons.length > 0 && (
        <Card title="Why it waits">
          <Reasons why={why} timeMs={timeMs} />
        </Card>
      )}
      <Rejections application={application} />
      {steps.length > 0 && (
        <RequestTable
          steps={steps}
          more={application.requests.length - steps.length + application.moreRequests}
          containers={[...page.items, ...samples]}
          timeMs={timeMs}
        />
      )}
      <Card title="Containers" tools={filters}>
        {page.items.length > 0 ? (
          <Timeline application={application} containers={page.items} selected={log.id} timeMs={timeMs} />
        ) : (
          none
        )}
        <Pager cursors={cursors} next={page.next} />
      </Card>
      {log.panel}
      {events}
    </>
  );
  return { title: application.name || id, body };
}

/**
 * A container that the address names stays on show. Otherwise it is the latest run of one index, so that the log follows
 * a restart: the first index that failed the job, or else the first on the page.
 */
async function loadLog(
  context: Context,
  application: ApplicationView,
  listed: readonly ContainerView[],
  isNarrowed: boolean,
  find: FindContainers,
): Promise<{ id?: number; panel: ComponentChildren }> {
  const { container: named, only } = context.address.query;
  const first = async (query: QueryChange): Promise<ContainerView | undefined> =>
    (await find({ ...query, limit: 1 })).items[0];
  const requestOf = ({ request }: ContainerView) => application.requests.find(({ id }) => id === request);

  let chosen: ContainerView | undefined;
  if (named !== undefined) {
    // Containers are paged by id, so this page starts with the one wanted, if it is there.
    chosen = /^[1-9]\d{0,14}$/.test(named) ? await first({ cursor: Number(named) - 1 }) : undefined;
    if (chosen?.id !== Number(named)) return { panel: <MissingLog isPast={context.at !== undefined} /> };
  } else if (application.outcome === "FAILED" && !isNarrowed) chosen = await first({ failed: "true", lastRun: "true" });
  chosen ??= listed.find((each) => !requestOf(each)?.service?.superseded) ?? listed[0];
  if (chosen === undefined) return { panel: null };

  const { request, index } = chosen;
  const latest = (chosen.phase === "ENDED" && (await first({ request, index, lastRun: "true" }))) || chosen;
  const lastListed = listed.findLast((each) => each.request === request && each.index === index) ?? chosen;
  const container = named !== undefined ? chosen : only === "failed" ? lastListed : latest;
  const keepsOutputs = Boolean(requestOf(container)?.spec.launch?.outputs.length);
  return {
    id: container.id,
    panel: (
      <LogPanel
        context={context}
        owner={application.user}
        container={container}
        latest={latest}
        keepsOutputs={keepsOutputs}
      />
    ),
  };
}

function MissingLog({ isPast }: { isPast: boolean }): VNode {
  return (
    <Card title="Log">
      {isPast ? (
        <Empty title="Not granted yet">
          The chosen container did not exist at this moment. <a href={hrefWith({ at: null })}>Go to the present</a>
        </Empty>
      ) : (
        <Empty title="This application has no such container" />
      )}
    </Card>
  );
}

async function loadSamples(
  steps: readonly Progress[],
  listed: readonly ContainerView[],
  find: FindContainers,
): Promise<ContainerView[]> {
  const shown = new Set(listed.map(({ request }) => request));
  const unseen = steps.filter(
    ({ request, running, succeeded, failed }) => running + succeeded + failed > 0 && !shown.has(request.id),
  );
  const pages = unseen
    .slice(0, sampledRequests)
    .map(({ request }) => find({ request: request.id, limit: sampleLength }));
  return (await Promise.all(pages)).flatMap(({ items }) => items);
}

function factsOf(
  application: ApplicationView,
  why: WhyView,
  firstContainer: ContainerView | undefined,
  timeMs: number,
): Record<string, ComponentChildren> {
  const { id, user, queue, priority, tags, openedAtMs, finishedAtMs, rerunOf, runOf, schedule } = application;
  const other = (target: string | null | undefined): ComponentChildren =>
    target && <Link to={["applications", target]}>{target}</Link>;
  const ahead = (atMs: number): string => `${clock(atMs)} (${relative(Math.max(atMs, timeMs), timeMs)})`;
  const startMs = Math.min(...why.reasons.map(({ expectedStartAtMs }) => expectedStartAtMs ?? Infinity));
  const waitedMs = (firstContainer?.grantedAtMs ?? finishedAtMs ?? openedAtMs) - openedAtMs;
  return {
    Id: <code>{id}</code>,
    User: (
      <Link to={["applications"]} query={{ user }}>
        {user}
      </Link>
    ),
    Queue: (
      <Link to={["applications"]} query={{ queue }}>
        {queue}
      </Link>
    ),
    Priority: priority !== 0 && String(priority),
    Tags: tags.join(", "),
    Master: application.kind === "MASTER" && `Attempt ${application.attempt}`,
    "Rerun of": other(rerunOf),
    "Started by schedule": other(runOf),
    Schedule: schedule && `${schedule.cron} (${schedule.timeZone})`,
    "Next run": schedule?.nextAtMs && ahead(schedule.nextAtMs),
    "Last run": other(schedule?.lastRun),
    Submitted: <MomentLink timeMs={openedAtMs} />,
    [firstContainer ? "Next start" : "Expected start"]: startMs < Infinity && ahead(startMs),
    Waited: waitedMs >= noticeableWaitMs && schedule === null && (
      <>
        {duration(waitedMs)} ·{" "}
        <a href={hrefWith({ at: atOf(openedAtMs + waitedMs / 2), container: null, cursor: null })}>See why</a>
      </>
    ),
    Finished: finishedAtMs !== null && <MomentLink timeMs={finishedAtMs} />,
    Time: duration((finishedAtMs ?? timeMs) - openedAtMs),
    Allocated: application.used.cpuMilli + application.used.memoryMiB > 0 && size(application.used),
    "Exit code": application.exitCode?.toString(),
    Message: application.message,
  };
}

function Rejections({ application: { rejections } }: { application: ApplicationView }): VNode | null {
  const lines = rejections.map(({ request, count, reason, message, rejectedAtMs }) => (
    <li key={`${request} ${rejectedAtMs}`}>
      <Badge state={reason} tone="bad" />
      <span>
        <b>{`${number(count)} of ${request}: `}</b>
        {message}
      </span>
      <MomentLink timeMs={rejectedAtMs} />
    </li>
  ));
  return lines.length === 0 ? null : (
    <Card title="Rejections">
      <ul class="reasons">{lines}</ul>
    </Card>
  );
}
