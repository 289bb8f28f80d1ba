import { limits } from "../core/limits.js";
import type { Placement, Preemption, Promotion, Proposal, Rejection, Wait } from "../core/messages.generated.js";
import type { LiveRequest, Spot, State } from "../core/state.js";

/** Small enough that the committer works on one proposal while the next is made, and that a gang fits on top. */
const fullAtBytes = 64 * 1024;

interface OpenPlacement extends Placement {
  readonly nodes: string[];
  readonly gpus: (readonly number[])[];
  overtakes: boolean;
}

/** A proposal while it is being made. */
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
  #reservation: readonly Placement[] | null = null;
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

  /** The line takes turns container by container, but the wire is smallest with one placement per request. */
  place(spot: Spot): void {
    const { request, node } = spot;
    if (request.rules.length + request.counters.length > 0 && request !== this.#lastConstrained) {
      this.#joinable.delete(request);
      this.#lastConstrained = request;
    }
    let placement = this.#joinable.get(request);
    if (placement === undefined || placement.nodes.length >= limits.gangMembers) {
      placement = this.#start(request);
      this.#placements.push(placement);
      this.#joinable.set(request, placement);
    }
    this.#extend(placement, spot);
    // The line has already judged the reservation. The committer need only judge one that this allocator has not seen.
    if (this.#state.reservation?.spots.has(node)) placement.overtakes = true;
  }

  promote(container: number, gpus: readonly number[]): void {
    this.#promotions.push({ container, gpus });
    this.#bytes += 10 + gpus.length;
  }

  preempt(spots: readonly Spot[], victims: readonly number[]): void {
    this.#preemptions.push({ room: this.#roomOf(spots), victims });
    this.#bytes += 8 * victims.length;
  }

  reserve(spots: readonly Spot[]): void {
    this.#reservation = this.#roomOf(spots);
    this.#bytes++;
  }

  reject(rejection: Rejection): void {
    this.#rejections.push(rejection);
    this.#bytes += 2 * limits.idLength + 3 * rejection.message.length;
  }

  explain(wait: Wait): void {
    this.#waits.push(wait);
    this.#bytes += wait.application.length + wait.request.length + 3 * wait.message.length;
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
      reservation: this.#reservation,
      rejections: this.#rejections,
      waits: this.#waits,
      algorithms: this.#algorithms,
    };
  }

  #roomOf(spots: readonly Spot[]): Placement[] {
    const room: OpenPlacement[] = [];
    spots.forEach((spot, i) => {
      if (spot.request !== spots[i - 1]?.request) room.push(this.#start(spot.request));
      this.#extend(room.at(-1) as OpenPlacement, spot);
    });
    return room;
  }

  #start({ application, spec }: LiveRequest): OpenPlacement {
    this.#bytes += application.id.length + spec.id.length + 10;
    return { application: application.id, request: spec.id, nodes: [], gpus: [], overtakes: false };
  }

  #extend(placement: OpenPlacement, { node, gpus }: Spot): void {
    placement.nodes.push(node.name);
    if (gpus.length > 0) placement.gpus.push(gpus);
    this.#bytes += node.name.length + gpus.length + 4;
  }
}
