import { IndexSet } from "../../core/collections/index-set.js";
import { present } from "../../core/errors.js";
import type { Event, RequestSkipped } from "../../core/messages.generated.js";
import { firstOfGang, gangOf, type LiveRequest } from "../../core/model/applications.js";
import { isActive, type State } from "../../core/model/state.js";
import { hasEnded, hasSucceeded, unaskedOf } from "../../core/model/withholding.js";
import { failJob } from "./outcome.js";

/** Keeps an event within one batch, however scattered its indexes are. */
const rangesPerEvent = 10_000;

interface Vertex {
  /** Those whose `after` or `afterAny` names it, and those whose `afterEach` does. */
  readonly followers: LiveRequest[];
  readonly followersByIndex: LiveRequest[];
  /** What its `after` and `afterAny` name, less those that have been seen to end. */
  readonly awaited: Set<LiveRequest>;
}

/**
 * Releases or skips the requests that wait for others. It indexes the dependencies that the state has, so that an end
 * costs time by what waits for it, and not by the size of its job. Throughout, a gang stands as its first request.
 */
export class Dependencies {
  readonly #vertices = new WeakMap<LiveRequest, Vertex>();
  /** Those to decide on, each with the indexes that may have become ready. */
  readonly #due = new Map<LiveRequest, IndexSet>();

  get hasWork(): boolean {
    return this.#due.size > 0;
  }

  /** To be called for a request with a stage when it is added or changes, and when a leader starts. */
  changed(member: LiveRequest): void {
    const request = firstOfGang(member);
    const { followers, followersByIndex, awaited } = this.#vertexOf(request);
    if (request.stage?.blocked && awaited.size === 0) this.#candidatesOf(request);
    if (!hasEnded(request)) return;
    for (const follower of followers) {
      const { awaited } = this.#vertexOf(follower);
      if (awaited.delete(request) && awaited.size === 0) this.#candidatesOf(follower);
    }
    for (const follower of followersByIndex) this.#recheck(follower);
  }

  /** The same, for the requests of a call once all are in the state. */
  added(requests: Iterable<LiveRequest>): void {
    const staged = [...requests].filter((request) => request.stage !== null && firstOfGang(request) === request);
    for (const request of staged) {
      const { after, afterAny, afterEach } = request.spec;
      for (const other of new Set(named(request, [...after, ...afterAny]))) {
        this.#vertexOf(other).followers.push(request);
        this.#vertexOf(request).awaited.add(other);
      }
      for (const other of named(request, afterEach)) this.#vertexOf(other).followersByIndex.push(request);
      this.#recheck(request);
    }
    for (const request of staged) this.changed(request);
  }

  indexEnded(request: LiveRequest, index: number): void {
    for (const follower of this.#vertexOf(request).followersByIndex) this.#candidatesOf(follower).add(index);
  }

  /** The events of each decision in turn. Each must be applied before the next is taken. */
  *decide(state: State): Generator<Event[]> {
    for (const [request, candidates] of this.#due) {
      this.#due.delete(request);
      if (!isActive(state, request)) continue;
      yield* decideIndexes(request, candidates);
      const { awaited } = this.#vertexOf(request);
      if (!request.stage?.blocked || awaited.size > 0) continue;
      // One that had ended may have been asked for more since.
      const { after, afterAny } = request.spec;
      for (const other of named(request, [...after, ...afterAny])) if (!hasEnded(other)) awaited.add(other);
      if (awaited.size === 0) yield decideWhole(request);
    }
  }

  #recheck(request: LiveRequest): void {
    const unreleased = request.stage?.unreleased;
    if (unreleased && unreleased.size > 0) this.#candidatesOf(request).addAll(unreleased);
  }

  #candidatesOf(request: LiveRequest): IndexSet {
    const candidates = this.#due.get(request) ?? new IndexSet();
    this.#due.set(request, candidates);
    return candidates;
  }

  #vertexOf(request: LiveRequest): Vertex {
    const vertex = this.#vertices.get(request) ?? { followers: [], followersByIndex: [], awaited: new Set() };
    this.#vertices.set(request, vertex);
    return vertex;
  }
}

/** All that its `after` and `afterAny` name has ended. */
function decideWhole(request: LiveRequest): Event[] {
  const about = { application: request.application.id, request: request.spec.id, indexes: null };
  const failed = named(request, request.spec.after).find((other) => !hasSucceeded(other));
  if (failed === undefined) return [{ type: "RequestReleased", ...about }];
  const message = `${failed.spec.id} did not complete`;
  const skips = gangOf(request).flatMap((member): RequestSkipped[] => {
    const count = unaskedOf(member);
    return count === 0 ? [] : [{ type: "RequestSkipped", ...about, request: member.spec.id, count, message }];
  });
  return skips.length === 0 ? [] : [...failJob(request, null, `${about.request} was skipped: ${message}`), ...skips];
}

/** An index is skipped once a request that it waits for has ended without completing it. */
function* decideIndexes(request: LiveRequest, candidates: IndexSet): Generator<Event[]> {
  const unreleased = request.stage?.unreleased;
  if (!unreleased) return;
  const about = { application: request.application.id, request: request.spec.id };
  const ready = candidates.intersection(unreleased);
  for (const other of named(request, request.spec.afterEach)) {
    const outstanding = present(other.stage?.outstanding, "the outstanding indexes");
    const lost = hasEnded(other) ? candidates.intersection(outstanding).intersection(unreleased) : new IndexSet();
    ready.deleteAll(ready.intersection(outstanding));
    for (const part of partsOf(lost)) {
      const message = `the same index of ${other.spec.id} did not complete`;
      yield [
        ...failJob(request, null, `${part.size} of ${about.request} skipped: ${message}`),
        { type: "RequestSkipped", ...about, indexes: String(part), count: part.size, message },
      ];
    }
  }
  for (const part of partsOf(ready)) yield [{ type: "RequestReleased", ...about, indexes: String(part) }];
}

function* partsOf(indexes: IndexSet): Generator<IndexSet> {
  const ranges = [...indexes.ranges()];
  for (let from = 0; from < ranges.length; from += rangesPerEvent) {
    yield IndexSet.of(ranges.slice(from, from + rangesPerEvent));
  }
}

function named({ application }: LiveRequest, ids: readonly string[]): LiveRequest[] {
  return ids.map((id) => firstOfGang(present(application.requests.get(id), "a dependency")));
}
