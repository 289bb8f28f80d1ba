import type { LiveRequest } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { priorityBetweenUsers } from "../../core/queues/tree.js";
import { listed } from "../wording.js";

/** Who goes before a request and why, and when it should start. `within` is null if that is not known. */
export function describeLine(
  state: State,
  request: LiveRequest,
  ahead: readonly LiveRequest[],
  within: string | null,
): string[] {
  const { queue, user, settings } = request.application;
  const notes: string[] = [];
  const others = ahead.filter(({ application }) => application !== request.application);
  const priorityOf = ({ application }: LiveRequest): number =>
    priorityBetweenUsers(queue, application.settings.priority);
  const higher = others.find(
    (other) =>
      other.application.queue === queue && other.application.user !== user && priorityOf(other) > priorityOf(request),
  )?.application;
  if (higher !== undefined) {
    notes.push(
      `it is behind ${higher.id} (user ${higher.user}), whose priority is ${higher.settings.priority} against its ${settings.priority}`,
    );
  }
  const holders = new Set(
    others.filter((other) => state.reservations.has(other)).map(({ application }) => application.id),
  );
  if (holders.size > 0) notes.push(`room is reserved for ${listed([...holders])}`);
  const place = ahead.length === 0 ? "it is next in line" : `it is number ${ahead.length + 1} in line`;
  return [...notes, within === null ? place : `${place}, and should start within ${within}`];
}
