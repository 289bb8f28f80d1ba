import type { LiveRequest } from "../../core/model/applications.js";
import { triesOf } from "../../core/model/runs.js";
import { none } from "../../core/model/state.js";

/**
 * Tells, during one pass, where the container that a request is to get next has failed before. The committer gives
 * out the reopened indexes first and in order, so the placements that the log does not have yet say which one is next.
 */
export class PastFailures {
  readonly #request: LiveRequest;
  /** The reopened indexes as far as they have been needed, and the rest of them. */
  readonly #indexes: number[] = [];
  readonly #later: Iterator<number, undefined> | undefined;

  constructor(request: LiveRequest) {
    this.#request = request;
    this.#later = request.reopened?.values();
  }

  /** The nodes' names, with the latest failure last. */
  ofNext(): readonly string[] {
    const request = this.#request;
    if (request.gang !== null) return request.gang.tries.failedOn;
    const position = request.occupied - request.containers.size;
    if (position < 0 || position >= (request.reopened?.size ?? 0)) return none;
    while (this.#indexes.length <= position) this.#indexes.push(this.#later?.next().value as number);
    return triesOf(request, this.#indexes[position] as number).failedOn;
  }
}
