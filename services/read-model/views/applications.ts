import type { ApplicationState, ApplicationSummary, ContainerQuery, ContainerView, Page } from "../../api/types.js";
import { sumOf } from "../../core/model/amounts.js";
import { jobOf } from "../../core/model/application-kinds.js";
import type { Application, LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { triesOf } from "../../core/model/runs.js";
import type { State } from "../../core/model/state.js";
import { amountsView, momentOf, wallTimeOf } from "./amounts.js";
import { numberCursor, pageOf } from "./paging.js";
import { crashLoopIn } from "./services.js";
import { originView, withheldIn } from "./withheld.js";

export function applicationState(application: Application): ApplicationState {
  const { stopping, live, waiting } = application;
  if (stopping !== null) return "STOPPING";
  const job = jobOf(application);
  if (job?.heldBy) return "HELD";
  if (crashLoopIn(application) !== null) return "CRASHING";
  const later = job === null ? 0 : job.retrying.size + job.withholding.size;
  return live === 0 && waiting.size + later > 0 ? "WAITING" : "RUNNING";
}

export function applicationSummary(application: Application): ApplicationSummary {
  const { settings, stopping } = application;
  let open = 0;
  for (const request of application.waiting) open += request.open;
  return {
    id: application.id,
    name: settings.name || application.id,
    user: application.user,
    queue: settings.queue,
    priority: settings.priority,
    tags: settings.tags,
    kind: application.kind.type === "master" ? "MASTER" : "JOB",
    state: applicationState(application),
    outcome: stopping?.outcome ?? null,
    exitCode: null,
    message: stopping?.message ?? crashLoopIn(application) ?? "",
    openedAtMs: application.openedAtMs,
    finishedAtMs: null,
    open,
    withheld: withheldIn(application),
    live: application.live,
    queued: queuedIn(application),
    retrying: retryingIn(application),
    ...originView(settings, stopping === null ? (jobOf(application)?.deferral ?? null) : null),
    used: amountsView(sumOf(application.accounts.map(({ used }) => used))),
  };
}

export function isQueued({ opportunistic, launch, startedAtMs, stopping }: Container): boolean {
  return opportunistic && launch !== null && startedAtMs === null && stopping === null;
}

export function queuedOf({ application, containers }: LiveRequest): number {
  return application.liveOpportunistic === 0 ? 0 : containers.toArray().filter(isQueued).length;
}

export function queuedIn(application: Application): number {
  let count = 0;
  if (application.liveOpportunistic > 0)
    for (const request of application.requests.values()) count += queuedOf(request);
  return count;
}

export function retryingIn(application: Application): number {
  let count = 0;
  for (const request of jobOf(application)?.retrying ?? []) {
    for (const member of request.gang?.requests ?? [request]) count += retryingOf(member);
  }
  return count;
}

/** How many of the request's indexes have ended and will be asked for again. */
export function retryingOf({ gang, runs, spec, containers }: LiveRequest): number {
  if (gang === null) return runs?.retries.size ?? 0;
  return gang.retryDueMs === null ? 0 : spec.count - containers.size;
}

/** Of a live container. A broken gang has already counted the run that its last members are still in. */
export function runOf({ request, index }: Container): number {
  const { runs } = triesOf(request, index);
  return request.gang?.broken && runs > 0 ? runs : runs + 1;
}

export function containerView(state: State, container: Container): ContainerView {
  const { request, node, warning, stopping } = container;
  return {
    id: container.id,
    application: request.application.id,
    request: request.spec.id,
    role: request.role,
    index: container.index,
    run: runOf(container),
    node: node.name,
    host: node.spec.host,
    execution: container.opportunistic ? "OPPORTUNISTIC" : "GUARANTEED",
    phase: phaseOf(container),
    launched: container.launch !== null,
    pulling: container.pulling,
    size: amountsView(request.size),
    gpus: container.gpus,
    ports: container.ports,
    grantedAtMs: container.grantedAtMs,
    startedAtMs: container.startedAtMs,
    endedAtMs: null,
    preemptedAtMs: warning && wallTimeOf(state, warning.dueMs),
    endReason: null,
    exitCode: null,
    message: stopping?.message ?? "",
    cpuSeconds: null,
    peakMemoryMiB: null,
    retried: false,
  };
}

/** The live containers of the cluster or of one node, by id. */
export function liveContainersView(state: State, query: ContainerQuery = {}): Page<ContainerView> {
  const after = numberCursor(query) ?? 0;
  const all = query.node === undefined ? state.containers : (state.nodes.get(query.node)?.containers ?? []);
  const rest: Container[] = [];
  for (const container of query.failed ? [] : all) {
    const { id, index, request } = container;
    if (id > after && (query.index ?? index) === index && (query.request ?? request.spec.id) === request.spec.id) {
      rest.push(container);
    }
  }
  rest.sort((a, b) => a.id - b.id);
  return pageOf(
    momentOf(state),
    rest,
    query,
    ({ id }) => id,
    (container) => containerView(state, container),
  );
}

function phaseOf({ stopping, launch, startedAtMs }: Container): ContainerView["phase"] {
  if (stopping !== null) return "STOPPING";
  if (launch === null) return "LEASED";
  return startedAtMs === null ? "STARTING" : "RUNNING";
}
