/** Who may use room that is kept for another. A smaller share, or a tie, gives no such right. */

import { type Amounts, dominantShare, sumOf, tolerance } from "../model/amounts.js";
import type { Application, LiveRequest } from "../model/applications.js";
import type { State } from "../model/state.js";
import { sizeOfGang } from "../placement/explain.js";
import { apartFrom, type QueueAccount, queueAccountOf } from "../queues/accounts.js";
import { sharesOf } from "../queues/shares.js";
import { priorityBetweenUsers } from "../queues/tree.js";

/**
 * Within a queue: a higher priority, or under `fifo` an older application. Between queues: one that stays within its
 * guarantee, against one that would pass its own.
 */
export function outranks(state: State, request: LiveRequest, holder: LiveRequest): boolean {
  const [own, other] = [request.application, holder.application];
  if (own === other) return request.spec.priority > holder.spec.priority;
  if (own.queue === other.queue) {
    const priorityOf = ({ queue, settings }: Application): number =>
      own.user === other.user ? settings.priority : priorityBetweenUsers(queue, settings.priority);
    const byAge = own.queue.order === "FIFO" ? other.ordinal - own.ordinal : 0;
    return (priorityOf(own) - priorityOf(other) || byAge) > 0;
  }
  const within = (queue: QueueAccount, size: Amounts): boolean =>
    dominantShare(sumOf([queue.used, size]), sharesOf(state, queue).guarantee) <= 1 + tolerance;
  // The two branches are compared where they part.
  const [ownQueue, otherQueue] = [queueAccountOf(request), queueAccountOf(holder)];
  const [ours, theirs] = [apartFrom(ownQueue, otherQueue).at(-1), apartFrom(otherQueue, ownQueue).at(-1)];
  return !!ours && !!theirs && within(ours, sizeOfTurn(request)) && !within(theirs, sizeOfTurn(holder));
}

/** What one grant to the request takes: a container, or its whole gang. */
export function sizeOfTurn({ gang, size }: LiveRequest): Amounts {
  return gang === null ? size : sizeOfGang(gang.requests);
}
