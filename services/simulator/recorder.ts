import type { Ending } from "../core/evolve/effects.js";
import type { Batch, EndReason, RejectionReason } from "../core/messages.generated.js";
import type { Container } from "../core/model/containers.js";
import type { State } from "../core/model/state.js";
import { unaskedOf } from "../core/model/withholding.js";
import { withholdingCause } from "../read-model/views/withheld.js";
import type { Observer } from "./virtual-cluster.js";

/** Times are seconds of virtual time as logged, and null where it has not happened. */
export interface ContainerRow {
  readonly id: string;
  readonly application: string;
  readonly request: string;
  readonly role: string;
  readonly node: string;
  readonly execution: "guaranteed" | "opportunistic";
  readonly grantedAt: number;
  startedAt: number | null;
  endedAt: number | null;
  endReason: EndReason | null;
  readonly index: number;
  gpus: readonly number[];
  /** The constraints that the soft algorithm broke for it. */
  broke: readonly string[];
}

export interface DemandRow<Reason = string> {
  readonly application: string;
  readonly request: string;
  readonly count: number;
  readonly reason: Reason;
}

export interface Results {
  readonly containers: readonly ContainerRow[];
  readonly pending: readonly DemandRow[];
  readonly rejected: readonly (DemandRow<RejectionReason> & { readonly message: string })[];
  /** In containers. */
  readonly placements: { readonly accepted: number; readonly refused: number };
}

/** Keeps a row for each container that a virtual cluster's log has held. */
export class Recorder implements Observer {
  readonly #originMs: number;
  readonly #rows = new Map<number, ContainerRow>();
  readonly #rejected: Results["rejected"][number][] = [];
  readonly #placements = { accepted: 0, refused: 0 };
  #seconds = 0;

  /** `originMs` is the wall time of virtual time 0. */
  constructor(originMs: number) {
    this.#originMs = originMs;
  }

  began({ timeMs }: State): void {
    this.#seconds = (timeMs - this.#originMs) / 1000;
  }

  granted({ id, request, node, opportunistic, index, gpus }: Container): void {
    this.#rows.set(id, {
      id: String(id),
      application: request.application.id,
      request: request.spec.id,
      role: request.role,
      node: node.name,
      execution: opportunistic ? "opportunistic" : "guaranteed",
      grantedAt: this.#seconds,
      startedAt: null,
      endedAt: null,
      endReason: null,
      index,
      gpus,
      broke: [],
    });
  }

  changed(container: Container): void {
    const row = this.#rows.get(container.id);
    if (!row || container.startedAtMs === null) return;
    row.startedAt ??= this.#seconds;
    row.gpus = container.gpus;
  }

  ended(container: Container, ending: Ending): void {
    const row = this.#rows.get(container.id);
    if (!row) return;
    row.endedAt = this.#seconds;
    row.endReason = ending.reason;
  }

  afterBatch({ events }: Batch): void {
    for (const event of events) {
      if (event.type === "ContainersGranted") {
        this.#placements.accepted += event.containers.length;
        for (const { id } of event.broke.length > 0 ? event.containers : []) {
          const row = this.#rows.get(id);
          if (row) row.broke = event.broke;
        }
      } else if (event.type === "RequestRejected") {
        const { application, request, count, reason, message } = event;
        this.#rejected.push({ application, request, count, reason, message });
      } else if (event.type === "ProposalAnswered") {
        for (const { part, count } of event.refusals) if (part === "PLACEMENT") this.#placements.refused += count;
      }
    }
  }

  results(state: State): Results {
    const pending = [...state.applications.values()].flatMap((application) =>
      [...application.requests.values()]
        .filter((request) => request.open + unaskedOf(request) > 0 && application.settings.schedule === "")
        .map((request) => ({
          application: application.id,
          request: request.spec.id,
          count: request.open + unaskedOf(request),
          reason:
            request.open === 0 ? withholdingCause(request) : (request.wait?.message ?? "no reason has been logged yet"),
        })),
    );
    return { containers: [...this.#rows.values()], pending, rejected: this.#rejected, placements: this.#placements };
  }
}
