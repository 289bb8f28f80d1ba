/** Keeps the log's reservations in step with an allocator's own, so that `why` shows them and the next owner has them. */

import type { LiveRequest } from "../../core/model/applications.js";
import type { Reservation } from "../../core/model/kept-room.js";
import type { Pool } from "../../core/queues/pools.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Workspace } from "../workspace.js";
import { type Hold, type Holds, spotsOf } from "./holds.js";

/** In a busy cluster reservations come and move all the time. Only a difference that lasts is logged. */
const logAfterMs = 1_000;

export class ReservationLog {
  readonly #workspace: Workspace;
  readonly #pool: Pool;
  readonly #holds: Holds;
  /** When next to propose for each request whose reservation differs from the log's. A proposal can be lost. */
  #dueMs = new Map<LiveRequest, number>();

  constructor(workspace: Workspace, pool: Pool, holds: Holds) {
    this.#pool = pool;
    this.#workspace = workspace;
    this.#holds = holds;
  }

  get nextMs(): number {
    return Math.min(...this.#dueMs.values());
  }

  propose(draft: ProposalDraft): void {
    const { state, nowMs } = this.#workspace;
    if (this.#holds.all.length + state.reservations.size + this.#dueMs.size === 0) return;
    const dueMs = new Map<LiveRequest, number>();
    for (const request of new Set([...state.reservations.keys(), ...this.#holds.all.map((hold) => hold.request)])) {
      const hold = this.#holds.of(request);
      if (request.pool !== this.#pool || agree(hold, state.reservations.get(request))) continue;
      const atMs = this.#dueMs.get(request) ?? nowMs + logAfterMs;
      const sends = atMs <= nowMs && !draft.full;
      if (sends) draft.reserve(request, hold ? spotsOf(hold) : [], hold?.patienceMs ?? 0);
      dueMs.set(request, sends ? nowMs + logAfterMs : atMs);
    }
    this.#dueMs = dueMs;
  }
}

function agree(hold: Hold | undefined, logged: Reservation | undefined): boolean {
  if (hold === undefined || logged === undefined) return false;
  const { openings } = hold.plan;
  if (hold.patienceMs !== logged.patienceMs || openings.size !== logged.spots.size) return false;
  for (const [node, { spots }] of openings) if (logged.spots.get(node)?.length !== spots.length) return false;
  return true;
}
