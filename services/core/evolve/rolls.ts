import { IndexSet } from "../collections/index-set.js";
import { present } from "../errors.js";
import type { CopyReplaced, MoveAbandoned, ReplacementAsked, RollEnded, RollStarted } from "../messages.generated.js";
import type { State } from "../model/state.js";
import { declaredIdOf } from "../model/versions.js";
import { wantedOf } from "../model/withholding.js";
import { containerOf } from "./containers.js";
import { skipRequest } from "./dependencies.js";
import type { Effects } from "./effects.js";
import { requestOf, setWanted } from "./requests.js";

/** Applies the steps by which a service's copies are replaced. */

export function startRoll(state: State, event: RollStarted, effects: Effects): void {
  const request = requestOf(state, event);
  const { service: name } = event;
  for (const other of present(request.job, "the job").requests) {
    if (declaredIdOf(other) === name) other.version = { name, superseded: true, roll: null };
  }
  request.version = { name, superseded: false, roll: { index: null, failure: null } };
  request.nextIndex = request.spec.count;
  request.cancelled = false;
  setWanted(state, request, 0, effects);
}

export function askReplacement(state: State, event: ReplacementAsked, effects: Effects): void {
  const request = requestOf(state, event);
  if (event.moving !== null) containerOf(state, event.moving).dismissed = true;
  else if (request.version?.roll) request.version.roll = { index: event.index, failure: null };
  request.reopened ??= new IndexSet();
  request.reopened.add(event.index);
  setWanted(state, request, wantedOf(request) + 1, effects);
}

export function endTrial(state: State, event: CopyReplaced, effects: Effects): void {
  const request = requestOf(state, event);
  present(request.version, "the version").roll = { index: null, failure: null };
  effects.demand?.(request);
}

export function abandonMove(state: State, event: MoveAbandoned, effects: Effects): void {
  const container = containerOf(state, event.container);
  skipRequest(state, { ...event, indexes: String(container.index) }, effects);
  container.dismissed = false;
}

export function endRoll(state: State, event: RollEnded, effects: Effects): void {
  const request = requestOf(state, event);
  const { failure } = event;
  present(request.version, "the version").roll = failure === null ? null : { index: null, failure };
  effects.demand?.(request);
}
