import { IndexSet } from "../core/collections/index-set.js";
import type {
  JobDeferred,
  Outcome,
  Request,
  RequestAdjusted,
  RequestReleased,
  RequestSkipped,
  ScheduleFired,
} from "../core/messages.generated.js";
import {
  type Application,
  type Container,
  type LiveRequest,
  lookUp,
  type Model,
  type Stage,
  Violation,
} from "./model.js";

/** Nothing starts before what it waits for: a release is checked against the ends, and a grant against the releases. */

export function chosenIndexes({ indexes, count }: Request): IndexSet {
  return indexes === null ? IndexSet.range(0, count) : IndexSet.parse(indexes);
}

export function createStage(spec: Request): Stage {
  return {
    released: spec.after.length + spec.afterAny.length === 0,
    releasedIndexes: new IndexSet(),
    outstanding: chosenIndexes(spec),
    owed: chosenIndexes(spec).size,
    followed: false,
  };
}

export function noteCompleted({ request: { stage }, index }: Container): void {
  if (stage === null) return;
  stage.owed--;
  stage.outstanding.delete(index);
}

export function noteAdjusted(request: LiveRequest, { by, cancelled }: RequestAdjusted): void {
  const { stage } = request;
  if (stage === null) return;
  // A cancel also drops the indexes that were not released, which it does not count.
  if (cancelled) request.open = 0;
  else stage.owed += by;
  if (by > 0) stage.followed = false;
}

/** An end that is followed by a retry was not the end of its request. */
export function checkRetry(request: LiveRequest): void {
  if (request.stage?.followed) early(request, "runs again after what waits for its end was released");
}

export function release(request: LiveRequest, event: RequestReleased): void {
  const { application, spec } = request;
  const named = (ids: readonly string[]): LiveRequest[] =>
    ids.map((id) => lookUp(application.requests, id, "request")).flatMap((other) => other.gang ?? other);
  if (event.indexes !== null) {
    const indexes = IndexSet.parse(event.indexes);
    for (const other of named(spec.afterEach)) {
      const [index] = indexes.intersection(stageOf(other).outstanding).values();
      if (index !== undefined) early(request, `has index ${index} released before ${other.spec.id} completed it`);
    }
    stageOf(request).releasedIndexes.addAll(indexes);
    return;
  }
  for (const other of named([...spec.after, ...spec.afterAny])) {
    if (other.open + other.containers.size > 0) early(request, `is released before ${other.spec.id} has ended`);
    stageOf(other).followed = true;
  }
  for (const other of named(spec.after)) {
    if (stageOf(other).owed > 0) early(request, `is released though ${other.spec.id} did not complete`);
  }
  for (const member of request.gang ?? [request]) stageOf(member).released = true;
}

export function skip(request: LiveRequest, { indexes, count }: RequestSkipped): void {
  if (count > request.open) throw new Violation("demand", `${nameOf(request)} skips more than it has left`);
  request.open -= count;
  if (indexes !== null) request.stage?.releasedIndexes.deleteAll(IndexSet.parse(indexes));
}

export function checkMayStart({ request, index }: Container): void {
  const { application, spec, stage, chosen, ofMaster } = request;
  if (application.deferral !== null && !ofMaster) early(request, "is granted before its job has begun");
  if (stage?.released === false) early(request, "is granted before it is released");
  if (spec.afterEach.length > 0 && !stage?.releasedIndexes.has(index)) {
    early(request, `is granted index ${index} before that is released`);
  }
  if (chosen !== null && index < spec.count && !chosen.has(index)) {
    throw new Violation("demand", `${nameOf(request)} is granted index ${index}, which it did not ask for`);
  }
}

/** Of an application that is not open, the model knows nothing, and takes the event's word. */
export function defer(model: Model, application: Application, { upstream, untilAtMs }: JobDeferred): void {
  const entries = upstream.map(({ application: id, outcome }): [string, { outcome: Outcome | null }] => [
    id,
    (id !== application.id && model.applications.get(id)) || { outcome },
  ]);
  application.deferral = { upstream: new Map(entries), untilAtMs };
}

export function begin(model: Model, application: Application): void {
  const { id, settings, deferral } = application;
  if (settings.schedule !== "") throw new Violation("dependency", `the schedule ${id} begins as a job`);
  if (settings.beginAtMs > model.timeMs) throw new Violation("dependency", `${id} begins before its time`);
  for (const other of [...settings.after, ...settings.afterAny]) {
    const outcome = deferral?.upstream.get(other)?.outcome ?? null;
    if (outcome === null) throw new Violation("dependency", `${id} begins before ${other} has ended`);
    if (outcome !== "SUCCEEDED" && settings.after.includes(other)) {
      throw new Violation("dependency", `${id} begins though ${other} ended as ${outcome}`);
    }
  }
  application.deferral = null;
}

export function fire(model: Model, { id, deferral }: Application, { dueAtMs, nextAtMs }: ScheduleFired): void {
  if (deferral?.untilAtMs !== dueAtMs || (nextAtMs ?? Infinity) <= dueAtMs) {
    throw new Violation("dependency", `the schedule ${id} fires for a time that is not its next`);
  }
  if (dueAtMs > model.timeMs) throw new Violation("dependency", `the schedule ${id} fires before its time`);
  deferral.untilAtMs = nextAtMs;
}

function stageOf(request: LiveRequest): Stage {
  if (request.stage === null) throw new Violation("consistency", `${nameOf(request)} is in no pipeline`);
  return request.stage;
}

function early(request: LiveRequest, what: string): never {
  throw new Violation("dependency", `${nameOf(request)} ${what}`);
}

function nameOf({ application, spec }: LiveRequest): string {
  return `${application.id}/${spec.id}`;
}
