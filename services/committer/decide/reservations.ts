import { limits } from "../../core/limits.js";
import type { RefusalReason, Reservation } from "../../core/messages.generated.js";
import { firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { checkSuitable } from "../../core/placement/fit.js";
import { roomBytes } from "../../core/placement/proposal-size.js";
import type { Context } from "./context.js";
import { findRequest, guaranteedSpots, isOneUnit, type Refuse } from "./placements.js";

/** Who may reserve is the allocator's to judge. The committer checks that the room is of use to the request. */
export function decideReservation(context: Context, reservation: Reservation, refuse: Refuse): void {
  const { state } = context;
  const request = findRequest(state, reservation);
  const { room } = reservation;
  if (room.length === 0 && !(request && state.reservations.has(request))) return;
  const problem = request === undefined ? "NO_DEMAND" : problemOf(state, request, reservation);
  if (problem !== null) {
    refuse(reservation, "RESERVATION", problem, 1);
    return;
  }
  context.draft.makeRoom(roomBytes(room));
  context.emit({ type: "ReservationChanged", reservation });
  context.draft.boundary();
}

function problemOf(state: State, request: LiveRequest, { room, patienceMs }: Reservation): RefusalReason | null {
  if (room.length === 0) return null;
  const spots = guaranteedSpots(state, room);
  if (patienceMs < 0 || spots.some((spot) => firstOfGang(spot.request) !== request)) return "MALFORMED";
  const asked = request.gang ? isOneUnit(spots) : spots.length > 0 && spots.length <= request.open;
  if (!asked) return "NO_DEMAND";
  const others = [...state.reservations.keys()].filter((other) => other !== request && other.pool === request.pool);
  const tooMany = others.length >= limits.reservations;
  if (tooMany || (request.gang === null && spots.length > limits.reservedContainers)) return "LIMIT";
  return spots.map((spot) => checkSuitable(state, spot.request, spot.node)).find((misfit) => misfit)?.reason ?? null;
}
