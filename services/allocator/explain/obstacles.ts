/** Finds the lasting causes of a wait. Each takes a plan over the whole pool, so an answer serves a whole bucket. */

import { firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import type { Pool } from "../../core/queues/pools.js";
import { whichServicesBlock, whyGangNeverFits } from "../../core/reservations/obstacles.js";
import { runsForever } from "../../core/reservations/outlook.js";
import type { Unit } from "../demand/units.js";
import type { Workspace } from "../workspace.js";

const mostGangsRemembered = 1_024;

export class Obstacles {
  readonly #workspace: Workspace;
  readonly #spend: (looks: number) => void;
  /** By bucket, as of `#nodesVersion`. */
  readonly #neverFits = new Map<string, string | null>();
  #nodesVersion = -1;
  readonly #blockedByServices = new Map<string | Unit, string | null>();
  readonly #poolsWithServices = new Map<Pool, boolean>();

  constructor(workspace: Workspace, spend: (looks: number) => void) {
    this.#workspace = workspace;
    this.#spend = spend;
  }

  /** To be called when containers may have come or gone. */
  forgetServices(): void {
    this.#blockedByServices.clear();
    this.#poolsWithServices.clear();
  }

  of(unit: Unit, member: LiveRequest): { cause: string; text: string } | null {
    const request = firstOfGang(member);
    // Constraints name tags of their own application, so two requests with the same text can differ.
    const key = unit.members.length === 1 && request.constraints.length === 0 ? unit.bucket?.key : undefined;
    const never = request.gang && this.#whyNeverFits(request, key ?? String(request.ordinal));
    if (never) return { cause: "NEVER_FITS", text: never };
    if (!this.#hasServices(request.pool)) return null;
    if (!this.#blockedByServices.has(key ?? unit)) {
      this.#blockedByServices.set(key ?? unit, whichServicesBlock(this.#workspace.state, request));
      this.#spend(request.pool.nodes.size + (request.gang ? this.#workspace.state.containers.size : 0));
    }
    const text = this.#blockedByServices.get(key ?? unit);
    return text ? { cause: "NO_ROOM", text } : null;
  }

  #whyNeverFits(request: LiveRequest, key: string): string | null {
    const { state } = this.#workspace;
    if (this.#nodesVersion !== state.nodesVersion || this.#neverFits.size >= mostGangsRemembered)
      this.#neverFits.clear();
    this.#nodesVersion = state.nodesVersion;
    if (!this.#neverFits.has(key)) {
      this.#neverFits.set(key, whyGangNeverFits(state, request));
      this.#spend(request.pool.nodes.size + state.containers.size);
    }
    return this.#neverFits.get(key) ?? null;
  }

  #hasServices(pool: Pool): boolean {
    const found = this.#poolsWithServices.get(pool) ?? this.#lookForServices(pool);
    this.#poolsWithServices.set(pool, found);
    return found;
  }

  #lookForServices(pool: Pool): boolean {
    for (const { requests, live, accounts } of this.#workspace.state.applications.values()) {
      if (live === 0 || accounts.every((account) => account.pool !== pool)) continue;
      this.#spend(requests.size);
      for (const request of requests.values())
        if (request.pool === pool && runsForever(request) && request.containers.size > 0) return true;
    }
    return false;
  }
}
