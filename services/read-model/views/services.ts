import { isIPv6 } from "node:net";
import type { Addresses, AddressQuery, Reason, RequestView } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { jobOf } from "../../core/model/application-kinds.js";
import type { Application, LiveRequest } from "../../core/model/applications.js";
import { triesOf } from "../../core/model/runs.js";
import { declaredIdOf, isCurrent, isHealthy, isMoving, unfinishedIndexes } from "../../core/model/versions.js";
import { indexesOf } from "../../core/model/withholding.js";
import { listed } from "../wording.js";

/** So many quick ends in a row are a loop. */
const crashLoopStreak = 2;

export function serviceView(request: LiveRequest): RequestView["service"] {
  if (!request.spec.service || request.job === null) return null;
  const roll = request.version?.roll;
  return {
    name: declaredIdOf(request),
    superseded: !isCurrent(request),
    healthy: request.containers.toArray().filter(isHealthy).length,
    roll: roll ? (roll.failure === null ? "ROLLING" : "STOPPED") : null,
    problem: roll?.failure ?? crashLoopOf(request),
  };
}

/** Says how a service crashes, while a copy of it backs off after several quick ends. */
export function crashLoopOf(request: LiveRequest): string | null {
  const crashes = describeCrashes(request);
  return crashes && `${request.spec.id} ${crashes}`;
}

function describeCrashes(request: LiveRequest): string | null {
  const { lastEnd, runs, gang } = request;
  if (lastEnd === null) return null;
  const backingOff = gang === null ? (runs?.retries.keys() ?? []) : gang.retryDueMs === null ? [] : [0];
  let streak = 0;
  for (const index of backingOff) streak = Math.max(streak, triesOf(request, index).streak);
  if (streak < crashLoopStreak) return null;
  const { reason, exitCode, message } = lastEnd;
  const end = `${reason}${exitCode === null ? "" : ` with status ${exitCode}`}${message && `: ${message}`}`;
  return `crashed ${streak} times in a row, and last ended as ${end}`;
}

export function crashLoopIn(application: Application): string | null {
  for (const request of jobOf(application)?.retrying ?? []) {
    for (const member of request.gang?.requests ?? [request]) {
      const loop = crashLoopOf(member);
      if (loop !== null) return loop;
    }
  }
  return null;
}

export function serviceReasons(application: Application): Reason[] {
  if (application.stopping !== null) return [];
  return (jobOf(application)?.requests ?? []).flatMap((request) => {
    if (!request.spec.service) return [];
    const reason = (cause: string, count: number, message: string): Reason[] => [
      { request: request.spec.id, count, cause, message, sinceAtMs: null },
    ];
    const crashes = describeCrashes(request);
    const moving = request.containers.toArray().find(isMoving);
    return [
      ...(crashes === null ? [] : reason("CRASH_LOOP", 1, `It ${crashes}`)),
      ...(moving
        ? reason("MOVE", 1, `Copy ${moving.index} stays on ${moving.node.name} until its replacement is healthy.`)
        : []),
      ...(request.version?.roll ? reason(...rollReason(request)) : []),
    ];
  });
}

function rollReason(request: LiveRequest): [cause: string, count: number, message: string] {
  const { index = null, failure = null } = request.version?.roll ?? {};
  const { size: all } = indexesOf(request.spec);
  const done = unfinishedIndexes(request).size - (index === null ? 0 : 1);
  const progress = `${done} of ${all} copies`;
  if (failure !== null) return ["ROLL_STOPPED", all - done, `The rolling update stopped after ${progress}: ${failure}`];
  const next = index === null ? "an old copy is ending" : `copy ${index} has yet to prove healthy`;
  return ["ROLL", all - done, `The rolling update has replaced ${progress}, and ${next}.`];
}

/** Throws if nothing in the application has a port of that name. */
export function addressesView(application: Application, query: AddressQuery): Addresses {
  const all = [...application.requests.values()];
  const requests = all.filter((each) => [undefined, declaredIdOf(each), each.spec.id].includes(query.request));
  if (requests.length === 0 && query.request !== undefined) {
    throw new InputError(
      `${application.id} has no request ${query.request}; it has: ${listed([...new Set(all.map(declaredIdOf))])}`,
    );
  }
  const copies = requests.flatMap(({ containers }) => containers.toArray());
  const names = new Set([...requests.map(({ spec }) => spec), ...copies].flatMap(({ launch }) => launch?.ports ?? []));
  if (!names.has(query.port)) {
    throw new InputError(`${application.id} has no port ${query.port}; it has: ${listed([...names]) || "none"}`);
  }
  const items = copies.filter(isHealthy).flatMap(({ id, request, index, node, ports }) => {
    const { host } = node.spec;
    const port = ports.find(({ name }) => name === query.port)?.port;
    if (port === undefined) return [];
    const address = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
    return [{ address, host, port, request: request.spec.id, index, container: id }];
  });
  return { items: items.sort((a, b) => a.index - b.index || a.container - b.container) };
}
