import { isDeepStrictEqual } from "node:util";
import { limits } from "../../core/limits.js";
import type { ApplicationSettings, ApplyJob, Event, Request } from "../../core/messages.generated.js";
import type { Job } from "../../core/model/application-kinds.js";
import type { LiveRequest } from "../../core/model/applications.js";
import { countOf, declaredIdOf, isCurrent, versionsOf } from "../../core/model/versions.js";
import { hasDependencies } from "../../core/model/withholding.js";
import { type Queue, withQueueDefaults } from "../../core/queues/tree.js";
import { checkRequests } from "../../master-protocol/admission.js";
import { type Change, ChangeRefused, destinationOf, planRequest, planSettings, refuse, requireJob } from "./changes.js";
import { about, allIndexes, drop, withdrawTrial } from "./rolls.js";

/** Plans the events that make an open job what a job file says. A file that says nothing new has none. */
export function planApply(change: Change, call: ApplyJob): Event[] {
  const job = requireJob(change);
  checkSettings(change, job, call.settings);
  const queue = destinationOf(change, call.settings.queue);
  const events = planSettings(change, queue, call.settings.priority);
  const specs = call.requests.map((spec) => withQueueDefaults(queue, spec));
  const current = new Map(job.requests.filter(isCurrent).map((request) => [declaredIdOf(request), request]));
  const isNew = (spec: Request): boolean => !isVersion(current.get(spec.id), spec);
  if (job.deferral !== null && (specs.some(isNew) || specs.length !== current.size)) {
    return [...events, ...replaceAll(change, job, queue, specs)];
  }
  const added = specs.filter(({ id }) => !current.has(id));
  const early = added.find(hasDependencies);
  if (early) throw new ChangeRefused(`request ${early.id} is new, and a job that has begun takes no new dependencies`);
  for (const spec of specs) {
    const request = current.get(spec.id);
    if (request !== undefined) events.push(...planVersion(change, queue, request, spec));
    current.delete(spec.id);
  }
  for (const removed of current.values()) events.push(...planRemoval(change, removed));
  return [...events, ...add(change, queue, added)];
}

function checkSettings({ application }: Change, job: Job, settings: ApplicationSettings): void {
  const fixed: (keyof ApplicationSettings)[] = ["tags", "schedule", "timeZone", "overlap"];
  if (settings.name !== "") fixed.push("name");
  if (job.deferral !== null) fixed.push("after", "afterAny");
  const key = fixed.find((each) => !isDeepStrictEqual(settings[each], application.settings[each]));
  if (key) throw new ChangeRefused(`the ${key} of ${application.id} cannot change. Kill it, and apply the file again.`);
}

/** Nothing has run in a job that has not begun, nor in a schedule, so any change will do. */
function replaceAll(change: Change, job: Job, queue: Queue, specs: readonly Request[]): Event[] {
  const { state, application, author } = change;
  const refusal = checkRequests(state, queue, { ...application, requests: new Map() }, specs);
  if (refusal !== null) throw new ChangeRefused(refusal.message, refusal.reason);
  requireNoMaster(change);
  return [
    ...job.requests.flatMap((request) => drop(request, allIndexes, "RELEASED", `${author} applied a new file`)),
    { type: "RequestsForgotten", application: application.id, requests: job.requests.map(({ spec }) => spec.id) },
    { type: "RequestsAdded", application: application.id, requests: specs },
  ];
}

function planVersion(change: Change, queue: Queue, current: LiveRequest, spec: Request): Event[] {
  const versions = versionsOf(current);
  const known = versions.findLast((version) => isVersion(version, spec));
  const adjust = (request: LiveRequest): Event[] =>
    planRequest(change, queue, request, { ...spec, count: spec.count === request.spec.count ? null : spec.count });
  if (known === current && !current.version?.roll?.failure) return adjust(current);

  if (!current.spec.service || !spec.service) {
    refuse(current, "is not a service, so only its count, priority, maxRunning and timeLimit can change");
  }
  if (current.gang !== null || spec.gang !== null)
    refuse(current, "is in a gang, which cannot be replaced copy by copy");
  checkDependencies(current, spec);
  const { application, author } = change;
  const id = known?.spec.id ?? nextIdOf(versions.at(-1) ?? current);
  const start: Event = { type: "RollStarted", application: application.id, request: id, service: spec.id, author };
  const withdrawn = known === current ? [] : withdrawTrial(current, `${author} applied another version`);
  if (known !== undefined) return [...withdrawn, ...adjust(known), start];
  return [...withdrawn, ...add(change, queue, [{ ...spec, id, role: spec.role ?? spec.id }]), start];
}

/** Dependencies name a request by its id, which a new version does not have. */
function checkDependencies(current: LiveRequest, spec: Request): void {
  const named = ({ after, afterAny, afterEach }: Request): string[][] => [[...after], [...afterAny], [...afterEach]];
  if (spec.afterEach.length > 0 || !isDeepStrictEqual(named(spec), named(current.spec))) {
    refuse(current, "can have a new version only with the same after and afterAny, and without afterEach");
  }
  const follower = current.job?.requests.find((other) => named(other.spec).flat().includes(spec.id));
  if (follower) refuse(current, `cannot have a new version, because ${follower.spec.id} waits for its end`);
}

/** What the file leaves out is ended, and stays in the job with a count of 0. */
function planRemoval({ author }: Change, request: LiveRequest): Event[] {
  const { spec, gang, version } = request;
  if (spec.count === 0) return [];
  if (gang !== null) refuse(request, "is in a gang, which cannot be taken out of its job");
  const { priority, maxRunning, timeLimitMs } = spec;
  const values = { priority, maxRunning, timeLimitMs, count: 0, grownBy: -countOf(request) };
  return [
    ...versionsOf(request).flatMap((each) => drop(each, allIndexes, "RELEASED", `${author} applied a file without it`)),
    { type: "RequestUpdated", ...about(request), author, ...values },
    ...(version?.roll ? [{ type: "RollEnded", ...about(request), failure: null } as const] : []),
  ];
}

function add(change: Change, queue: Queue, requests: readonly Request[]): Event[] {
  const { state, application } = change;
  if (requests.length === 0) return [];
  requireNoMaster(change);
  const refusal = checkRequests(state, queue, application, requests);
  if (refusal !== null) throw new ChangeRefused(refusal.message, refusal.reason);
  return [{ type: "RequestsAdded", application: application.id, requests }];
}

function requireNoMaster({ application }: Change): void {
  if (application.kind.type !== "job")
    throw new ChangeRefused(`${application.id} has a master, so it takes no new request`);
}

/** Whether they differ only in what can change while containers run. */
function isVersion(request: LiveRequest | undefined, spec: Request): boolean {
  const essence = ({ id, count, priority, maxRunning, timeLimitMs, ...rest }: Request): unknown =>
    JSON.parse(JSON.stringify({ ...rest, role: rest.role ?? id }));
  return request !== undefined && isDeepStrictEqual(essence(request.spec), essence(spec));
}

/** `web@2` follows `web`. */
function nextIdOf(newest: LiveRequest): string {
  const name = declaredIdOf(newest);
  const { id } = newest.spec;
  for (let number = id === name ? 2 : Number(id.slice(id.lastIndexOf("@") + 1)) + 1; ; number++) {
    const next = `${name.slice(0, limits.idLength - 12)}@${number}`;
    if (!newest.application.requests.has(next)) return next;
  }
}
