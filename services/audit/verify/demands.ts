import { parseConstraint } from "../../core/expressions/constraint.js";
import { parseWhere } from "../../core/expressions/where.js";
import type { ApplicationOpened, RequestsAdded, RequestsForgotten } from "../../core/messages.generated.js";
import { format1IdleRequests } from "../../core/migrations/format-1.js";
import { type Account, type Books, type Demand, known, sizeOf, Violation } from "./books.js";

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

export function noteIfIdle(books: Books, demand: Demand): void {
  if (!demand.ofMaster || demand.open > 0 || demand.containers.size > 0) return;
  const { idle, requests } = demand.application;
  idle.add(demand);
  // Format 1 did not log what it forgot. This keeps as many as its committer ever held, so none in use is missed.
  const kept = 2 * format1IdleRequests;
  if (books.format !== 1 || idle.size <= 2 * kept) return;
  for (const oldest of [...idle].slice(0, -kept)) {
    idle.delete(oldest);
    requests.delete(oldest.spec.id);
  }
}

export function forgetRequests(books: Books, event: RequestsForgotten): void {
  const { id, idle, requests } = known(books.applications, event.application, "application");
  for (const request of event.requests) {
    const demand = requests.get(request);
    if (demand !== undefined && (demand.open > 0 || demand.containers.size > 0)) {
      throw new Violation("consistency", `${id}/${request} is forgotten while it is in use`);
    }
    if (demand !== undefined) idle.delete(demand);
    requests.delete(request);
  }
}
