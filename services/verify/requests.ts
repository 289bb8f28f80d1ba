import { parseConstraint } from "../core/expressions/constraint.js";
import { parseWhere } from "../core/expressions/where.js";
import type { ApplicationOpened, RequestsAdded, RequestsForgotten } from "../core/messages.generated.js";
import { format1IdleRequests } from "../core/migrations/format-1.js";
import { chosenIndexes, createStage } from "./dependencies.js";
import { type LiveRequest, lookUp, type Model, poolNamed, sizeOf, Violation } from "./model.js";
import { accountsOf } from "./queues.js";

export function openApplication(
  model: Model,
  event: Pick<ApplicationOpened, "application" | "user" | "settings" | "timeoutMs">,
): void {
  const { application: id, user, settings } = event;
  if (model.applications.has(id)) throw new Violation("consistency", `${id} is opened while it is open`);
  const { after, afterAny, beginAtMs, schedule } = settings;
  const waits = after.length + afterAny.length > 0 || beginAtMs !== 0 || schedule !== "";
  model.applications.set(id, {
    id,
    user,
    tags: settings.tags,
    queue: settings.queue,
    requests: new Map(),
    idle: new Set(),
    avoided: new Set(),
    claims: new Map(),
    hasMaster: event.timeoutMs !== null,
    held: false,
    stopped: false,
    settings,
    outcome: null,
    deferral: waits ? { upstream: new Map(), untilAtMs: null } : null,
  });
}

export function addRequests(model: Model, event: RequestsAdded): void {
  const application = lookUp(model.applications, event.application, "application");
  const gangs = new Map<string, LiveRequest[]>();
  const isPipeline = event.requests.some(
    (spec) => spec.after.length + spec.afterAny.length + spec.afterEach.length > 0,
  );
  for (const spec of event.requests) {
    const before = application.requests.get(spec.id);
    if (before !== undefined && !application.idle.delete(before)) {
      throw new Violation("consistency", `${application.id}/${spec.id} is added while it is in use`);
    }
    if (spec.gang !== null && !gangs.has(spec.gang)) gangs.set(spec.gang, []);
    const gang = (spec.gang !== null && gangs.get(spec.gang)) || null;
    const stage = isPipeline ? createStage(spec) : null;
    const request = createRequest(model, { application, spec, gang, ofMaster: application.hasMaster, stage });
    gang?.push(request);
    application.requests.set(spec.id, request);
    changeOpen(request, request.chosen?.size ?? spec.count);
  }
}

export function createRequest(
  model: Model,
  given: Pick<LiveRequest, "application" | "spec" | "gang" | "ofMaster" | "stage">,
): LiveRequest {
  const { application, spec, gang, ofMaster, stage } = given;
  const pool = poolNamed(model, spec.pool ?? "default");
  return {
    application,
    spec,
    size: sizeOf(spec.size),
    pool,
    accounts: accountsOf(pool, application),
    tags: [...new Set([spec.role ?? spec.id, ...spec.tags])],
    where: spec.where === null ? null : parseWhere(spec.where),
    constraint: spec.constraint === null || spec.algorithm === "soft" ? null : parseConstraint(spec.constraint),
    gang,
    ofMaster,
    stage,
    chosen: spec.indexes === null ? null : chosenIndexes(spec),
    service: spec.id,
    rolling: false,
    open: 0,
    containers: new Map(),
  };
}

export function requestOf(model: Model, named: { application: string; request: string }): LiveRequest {
  return lookUp(lookUp(model.applications, named.application, "application").requests, named.request, "request");
}

export function changeOpen(request: LiveRequest, by: number): void {
  const { application, spec, open } = request;
  if (open + by < 0) {
    throw new Violation("demand", `${application.id}/${spec.id} has ${open} open, and ${-by} are taken from it`);
  }
  if (by > 0 && application.stopped) throw new Violation("demand", `${application.id} asks for more after its end`);
  request.open += by;
  if (by > 0) application.idle.delete(request);
}

export function noteIfIdle(model: Model, request: LiveRequest): void {
  if (!request.ofMaster || request.open > 0 || request.containers.size > 0) return;
  const { idle, requests } = request.application;
  idle.add(request);
  // Format 1 did not log what it forgot. This keeps as many as its committer ever held, so none in use is missed.
  const kept = 2 * format1IdleRequests;
  if (model.format !== 1 || idle.size <= 2 * kept) return;
  for (const oldest of [...idle].slice(0, -kept)) {
    idle.delete(oldest);
    requests.delete(oldest.spec.id);
  }
}

export function forgetRequests(model: Model, event: RequestsForgotten): void {
  const { id, idle, requests } = lookUp(model.applications, event.application, "application");
  for (const forgotten of event.requests) {
    const request = requests.get(forgotten);
    if (request !== undefined && (request.open > 0 || request.containers.size > 0)) {
      throw new Violation("consistency", `${id}/${forgotten} is forgotten while it is in use`);
    }
    if (request !== undefined) idle.delete(request);
    requests.delete(forgotten);
  }
}
