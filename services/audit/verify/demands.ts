import { parseConstraint } from "../../core/expressions/constraint.js";
import { parseWhere } from "../../core/expressions/where.js";
import { limits } from "../../core/limits.js";
import type { ApplicationOpened, RequestsAdded } from "../../core/messages.generated.js";
import { type Account, type Books, type Demand, known, sizeOf, Violation } from "./books.js";

/** More than the committer remembers, so that no request that it can still adjust is forgotten here. */
const idleRequestsKept = 2 * limits.idleRequestsPerApplication;

export function openApplication(books: Books, event: ApplicationOpened): void {
  const { application: id, user, settings } = event;
  if (books.applications.has(id)) throw new Violation("consistency", `${id} is opened while it is open`);
  const accounts: Account[] = [];
  const paths = settings.queue.split(".").map((_, depth, names) => names.slice(0, depth + 1).join("."));
  for (let depth = paths.length - 1; depth > 0; depth--) {
    const path = paths[depth] as string;
    for (const limit of ["max", "userMax"] as const) {
      const key = limit === "max" ? path : `${path} ${user}`;
      const account = books.accounts.get(key) ?? { path, lineage: paths.slice(1, depth + 1), limit, used: new Map() };
      books.accounts.set(key, account);
      accounts.push(account);
    }
  }
  books.applications.set(id, {
    id,
    user,
    tags: settings.tags,
    accounts,
    requests: new Map(),
    idle: new Set(),
    avoided: new Set(),
    hasMaster: event.timeoutMs !== null,
    stopped: false,
  });
}

export function addRequests(books: Books, event: RequestsAdded): void {
  const application = known(books.applications, event.application, "application");
  const gangs = new Map<string, Demand[]>();
  for (const spec of event.requests) {
    const before = application.requests.get(spec.id);
    if (before !== undefined && !application.idle.delete(before)) {
      throw new Violation("consistency", `${application.id}/${spec.id} is added while it is in use`);
    }
    if (spec.gang !== null && !gangs.has(spec.gang)) gangs.set(spec.gang, []);
    const gang = (spec.gang !== null && gangs.get(spec.gang)) || null;
    const demand: Demand = {
      application,
      spec,
      size: sizeOf(spec.size),
      tags: [...new Set([spec.role ?? spec.id, ...spec.tags])],
      where: spec.where === null ? null : parseWhere(spec.where),
      constraint: spec.constraint === null || spec.algorithm === "soft" ? null : parseConstraint(spec.constraint),
      gang,
      ofMaster: application.hasMaster,
      open: 0,
      containers: new Map(),
    };
    gang?.push(demand);
    application.requests.set(spec.id, demand);
    changeOpen(demand, spec.count);
  }
}

export function demandOf(books: Books, { application, request }: { application: string; request: string }): Demand {
  return known(known(books.applications, application, "application").requests, request, "request");
}

export function changeOpen(demand: Demand, by: number): void {
  const { application, spec, open } = demand;
  if (open + by < 0) {
    throw new Violation("demand", `${application.id}/${spec.id} has ${open} open, and ${-by} are taken from it`);
  }
  if (by > 0 && application.stopped) throw new Violation("demand", `${application.id} asks for more after its end`);
  demand.open += by;
  if (by > 0) application.idle.delete(demand);
}

/** A master may send a request for each task, which would fill the memory. */
export function forgetIfIdle(demand: Demand): void {
  if (!demand.ofMaster || demand.open > 0 || demand.containers.size > 0) return;
  const { idle, requests } = demand.application;
  if (idle.add(demand).size <= 2 * idleRequestsKept) return;
  for (const oldest of [...idle].slice(0, -idleRequestsKept)) {
    idle.delete(oldest);
    requests.delete(oldest.spec.id);
  }
}
