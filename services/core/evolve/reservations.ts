import type { ReservationChanged, RoomReserved } from "../messages.generated.js";
import { firstOfGang } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { reservationOf } from "../placement/held-room.js";
import { spotsOf } from "./preemptions.js";

export function changeReservation(state: State, { reservation }: ReservationChanged): void {
  const { application, request: id, room, patienceMs } = reservation;
  const named = state.applications.get(application)?.requests.get(id);
  if (named === undefined) return;
  const request = firstOfGang(named);
  if (room.length === 0) state.reservations.delete(request);
  else state.reservations.set(request, reservationOf(request, spotsOf(state, room), patienceMs));
}

/** Logs of 0.1.0 have one reservation at a time. */
export function replaceReservations(state: State, { room }: RoomReserved): void {
  const spots = spotsOf(state, room);
  state.reservations.clear();
  if (spots[0] === undefined) return;
  const reservation = reservationOf(spots[0].request, spots, 0);
  state.reservations.set(reservation.request, reservation);
}

/** A grant uses up one spot: on its own node, or else the last. A gang's first grant uses up them all. */
export function useReservation(state: State, { request, node }: Container): void {
  const reservation = state.reservations.get(request);
  if (reservation === undefined) return;
  const spots = request.gang === null ? [...reservation.spots.values()].flat() : [];
  spots.splice(
    spots.findLastIndex((spot) => spot.node === node),
    1,
  );
  if (spots.length === 0) state.reservations.delete(request);
  else state.reservations.set(request, reservationOf(request, spots, reservation.patienceMs));
}

export function dropReservationsOn(state: State, node: Node): void {
  for (const { request, spots } of state.reservations.values()) if (spots.has(node)) state.reservations.delete(request);
}
