/** Collects what one step has decided into a proposal, and keeps that within the size that the committer reads. */

import { limits } from "../core/limits.js";
import type {
  Placement,
  Preemption,
  Promotion,
  Proposal,
  Rejection,
  Reservation,
  Wait,
} from "../core/messages.generated.js";
import type { LiveRequest } from "../core/model/applications.js";
import type { Spot } from "../core/model/kept-room.js";
import type { State } from "../core/model/state.js";
import { reservedOn } from "../core/placement/held-room.js";
import { roomBytes, spotBytes, victimsBytes } from "../core/placement/proposal-size.js";
import { classOf } from "../core/placement/scheduling-class.js";

/** Small enough that the committer works on one proposal while the next is made, and that the largest gang fits on top. */
const fullAtBytes = 64 * 1024;
/** Room for a proposal's own fields, and for the names of plug-ins. */
const headerBytes = 8 * 1024;

interface OpenPlacement extends Placement {
  readonly nodes: string[];
  readonly gpus: (readonly number[])[];
  overtakes: boolean;
}

/**
 * A proposal while it is being made. Callers add no placement or reservation once it is `full`, so those always fit.
 * Any other part that would take it past `limits.proposalBytes` is left out, like one that the committer refuses.
 */
export class ProposalDraft {
  readonly #state: State;
  readonly #placements: OpenPlacement[] = [];
  /** The placements that more containers can join without changing what the committer's checks find. */
  readonly #joinable = new Map<LiveRequest, OpenPlacement>();
  #lastConstrained: LiveRequest | null = null;
  readonly #promotions: Promotion[] = [];
  readonly #preemptions: Preemption[] = [];
  readonly #rejections: Rejection[] = [];
  readonly #waits: Wait[] = [];
  readonly #reservations: Reservation[] = [];
  #algorithms: readonly string[] = [];
  #bytes = 0;

  constructor(state: State) {
    this.#state = state;
  }

  get empty(): boolean {
    return this.#bytes === 0;
  }

  get full(): boolean {
    return this.#bytes >= fullAtBytes;
  }

  /** A pass takes turns container by container, but the wire is smallest with one placement per request. */
  place(spot: Spot): void {
    const { request, node } = spot;
    if (classOf(request).interactsByTags && request !== this.#lastConstrained) {
      this.#joinable.delete(request);
      this.#lastConstrained = request;
    }
    let placement = this.#joinable.get(request);
    if (placement === undefined || placement.nodes.length >= limits.gangMembers) {
      placement = emptyPlacement(request);
      this.#bytes += roomBytes([placement]);
      this.#placements.push(placement);
      this.#joinable.set(request, placement);
    }
    extend(placement, spot);
    this.#bytes += spotBytes(node.name, spot.gpus);
    // The pass has already judged the reservations. The committer need only judge those that this allocator has not seen.
    if (reservedOn(this.#state, node, request) !== null) placement.overtakes = true;
  }

  promote(container: number, gpus: readonly number[]): void {
    this.#promotions.push({ container, gpus });
    this.#bytes += 10 + gpus.length;
  }

  preempt(spots: readonly Spot[], victims: readonly number[]): void {
    const room = roomOf(spots);
    if (this.#addIfFits(roomBytes(room) + victimsBytes(victims))) this.#preemptions.push({ room, victims });
  }

  /** Without spots, it gives the request's reservation up. */
  reserve({ application, spec }: LiveRequest, spots: readonly Spot[], patienceMs: number): void {
    const room = roomOf(spots.toSorted((a, b) => a.request.ordinal - b.request.ordinal));
    this.#reservations.push({ application: application.id, request: spec.id, room, patienceMs });
    this.#bytes += 24 + application.id.length + spec.id.length + roomBytes(room);
  }

  reject(rejection: Rejection): void {
    if (this.#addIfFits(explanationBytes(rejection))) this.#rejections.push(rejection);
  }

  explain(wait: Wait): void {
    if (this.#addIfFits(explanationBytes(wait))) this.#waits.push(wait);
  }

  offer(algorithms: readonly string[]): void {
    this.#algorithms = algorithms;
    this.#bytes += algorithms.join().length;
  }

  finish(allocator: string, number: number): Proposal {
    return {
      allocator,
      number,
      revision: this.#state.revision,
      placements: this.#placements,
      promotions: this.#promotions,
      preemptions: this.#preemptions,
      reservation: null,
      reservations: this.#reservations,
      rejections: this.#rejections,
      waits: this.#waits,
      algorithms: this.#algorithms,
    };
  }

  #addIfFits(bytes: number): boolean {
    if (this.#bytes + bytes + headerBytes > limits.proposalBytes) return false;
    this.#bytes += bytes;
    return true;
  }
}

function roomOf(spots: readonly Spot[]): Placement[] {
  const room: OpenPlacement[] = [];
  spots.forEach((spot, i) => {
    if (spot.request !== spots[i - 1]?.request) room.push(emptyPlacement(spot.request));
    extend(room.at(-1) as OpenPlacement, spot);
  });
  return room;
}

function emptyPlacement({ application, spec }: LiveRequest): OpenPlacement {
  return { application: application.id, request: spec.id, nodes: [], gpus: [], overtakes: false };
}

function extend(placement: OpenPlacement, { node, gpus }: Spot): void {
  placement.nodes.push(node.name);
  if (gpus.length > 0) placement.gpus.push(gpus);
}

/** A UTF-16 unit takes up to three bytes of UTF-8. */
function explanationBytes({ application, request, message }: Rejection | Wait): number {
  return 24 + application.length + request.length + 3 * message.length;
}
