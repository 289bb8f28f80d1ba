import { present } from "../../core/errors.js";
import type { Execution, Report, Resources, StartOrder } from "../../core/messages.generated.js";
import { addToDigest, isLocalContainer } from "../../core/model/ids.js";
import { FreeResources } from "./free-resources.js";

/** How many ended local containers an agent remembers, so that a late order for one starts nothing. */
export const tombstoneLimit = 100_000;

export type StopReason = "KILLED" | "DISPLACED";

/** A container that this node holds, from its order to its end. Snapshots store it as it is. */
export interface NodeContainer {
  readonly order: StartOrder;
  readonly size: Resources;
  /** The committer has ordered it, so it is in the digest. False while only a proxy's local start has. */
  numbered: boolean;
  execution: Execution;
  gpus: readonly number[];
  /** From `spawned` on it may have a process, holds resources, and is never spawned again. */
  phase: "waiting" | "spawned" | "running";
  stopping: StopReason | null;
}

/** One change of an agent's state, as the journal records it. Entries are plain JSON, and a stored format. */
export type Entry =
  | {
      readonly type: "Snapshot";
      readonly incarnation: number;
      readonly applied: number;
      readonly acknowledged: number;
      readonly leaving: boolean;
      readonly problem: string | null;
      readonly reports: readonly Report[];
      readonly containers: readonly Readonly<NodeContainer>[];
      readonly tombstones: readonly number[];
      // Journals of 0.1.0 lack these.
      readonly nodeTimeoutMs?: number | null;
      readonly cutOff?: boolean;
      readonly endedApplications?: readonly (readonly [number, string])[];
    }
  | { readonly type: "Joined"; readonly incarnation: number }
  | { readonly type: "Leaving" }
  | { readonly type: "TimeoutSet"; readonly nodeTimeoutMs: number | null }
  | { readonly type: "CutOffSet"; readonly cutOff: boolean }
  | { readonly type: "Applied"; readonly through: number }
  | { readonly type: "Acknowledged"; readonly through: number }
  | { readonly type: "Taken"; readonly order: StartOrder }
  | { readonly type: "Numbered"; readonly container: number }
  | {
      readonly type: "ExecutionSet";
      readonly container: number;
      readonly execution: Execution;
      readonly gpus: readonly number[];
    }
  | { readonly type: "Spawned"; readonly container: number; readonly gpus: readonly number[] }
  | { readonly type: "Stopping"; readonly container: number; readonly reason: StopReason }
  | { readonly type: "Reported"; readonly report: Report };

/** The part of an agent that outlives it: a fold of its entries. Only `apply` changes it. */
export class AgentState {
  /** 0 until the agent has first joined. */
  incarnation = 0;
  /** The number of the last order that was applied. The committer numbers an incarnation's orders from 1. */
  applied = 0;
  /** The number of the last report that the committer has acknowledged. */
  acknowledged = 0;
  /** This incarnation is over, and the next begins when its containers are gone. */
  leaving = false;
  /** The committer's, once it has told the node. */
  nodeTimeoutMs: number | null = null;
  /** The node may have been declared lost, so it starts nothing, and its jobs' containers are paused. */
  cutOff = false;
  /** By container, the application of each process whose end is among the reports. */
  readonly #endedApplications = new Map<number, string>();
  /** Why the health check fails, or null if it passes. */
  problem: string | null = null;
  /** The unacknowledged reports, numbered from `acknowledged + 1`. */
  reports: Report[] = [];
  /** By id. Those that have been spawned are in the order of their starts. */
  readonly containers = new Map<number, NodeContainer>();
  /** The waiting opportunistic containers, oldest first. */
  readonly opportunisticQueue = new Set<NodeContainer>();
  /** The guaranteed containers that wait for displaced ones to end. */
  readonly guaranteedQueue = new Set<NodeContainer>();
  /** The ids of ended containers that a proxy granted, oldest first. */
  readonly tombstones = new Set<number>();
  /** The node's capacity, less the containers that have been spawned. */
  readonly free: FreeResources;

  constructor(capacity: Resources) {
    this.free = new FreeResources(capacity);
  }

  apply(entry: Entry): void {
    switch (entry.type) {
      case "Snapshot":
        this.incarnation = entry.incarnation;
        this.applied = entry.applied;
        this.acknowledged = entry.acknowledged;
        this.leaving = entry.leaving;
        this.problem = entry.problem;
        this.nodeTimeoutMs = entry.nodeTimeoutMs ?? null;
        this.cutOff = entry.cutOff ?? false;
        for (const [id, application] of entry.endedApplications ?? []) this.#endedApplications.set(id, application);
        this.reports = [...entry.reports];
        for (const container of entry.containers) this.#insert({ ...container });
        for (const id of entry.tombstones) this.tombstones.add(id);
        return;
      case "Joined":
        this.incarnation = entry.incarnation;
        this.applied = 0;
        this.acknowledged = 0;
        this.leaving = false;
        this.cutOff = false;
        this.reports = [];
        this.#endedApplications.clear();
        return;
      case "TimeoutSet":
        this.nodeTimeoutMs = entry.nodeTimeoutMs;
        return;
      case "CutOffSet":
        this.cutOff = entry.cutOff;
        return;
      case "Leaving":
        this.leaving = true;
        return;
      case "Applied":
        this.applied = entry.through;
        return;
      case "Acknowledged":
        for (const report of this.reports.splice(0, entry.through - this.acknowledged)) {
          if (report.type === "ProcessEnded") this.#endedApplications.delete(report.container);
        }
        this.acknowledged = entry.through;
        return;
      case "Taken": {
        const { order } = entry;
        const { size, execution, gpus } = order;
        this.#insert({ order, size, execution, gpus, numbered: order.number > 0, phase: "waiting", stopping: null });
        return;
      }
      case "Numbered":
        this.#find(entry.container).numbered = true;
        return;
      case "ExecutionSet": {
        const container = this.#find(entry.container);
        if (container.phase === "waiting") this.#move(container, { execution: entry.execution, gpus: entry.gpus });
        else container.execution = entry.execution;
        return;
      }
      case "Spawned":
        this.#move(this.#find(entry.container), { phase: "spawned", gpus: entry.gpus });
        return;
      case "Stopping":
        this.#find(entry.container).stopping = entry.reason;
        return;
      case "Reported":
        this.#report(entry.report);
    }
  }

  /** One entry that can stand in place of all so far. */
  snapshot(): Entry {
    const { incarnation, applied, acknowledged, leaving, problem, nodeTimeoutMs, cutOff } = this;
    const containers = Array.from(this.containers.values(), (container) => ({ ...container }));
    const lists = { reports: [...this.reports], containers, tombstones: [...this.tombstones] };
    return {
      type: "Snapshot",
      incarnation,
      applied,
      acknowledged,
      leaving,
      problem,
      nodeTimeoutMs,
      cutOff,
      endedApplications: [...this.#endedApplications],
      ...lists,
    };
  }

  /** The ends that the committer has not acknowledged, as the next incarnation reports them. */
  lostEnds(): Report[] {
    return this.reports.flatMap((report): Report[] => {
      if (report.type !== "ProcessEnded") return report.type === "LostProcessEnded" ? [report] : [];
      const { container, reason, exitCode } = report;
      const application = this.#endedApplications.get(container);
      return application === undefined ? [] : [{ type: "LostProcessEnded", application, container, reason, exitCode }];
    });
  }

  /** The containers that the committer has ordered. It checks their digest against its own at each heartbeat. */
  orderedIds(): number[] {
    const ids: number[] = [];
    for (const [id, container] of this.containers) if (container.numbered) ids.push(id);
    return ids;
  }

  digest(): number {
    return this.orderedIds().reduce(addToDigest, 0);
  }

  #report(report: Report): void {
    this.reports.push(report);
    if (report.type === "HealthChanged") this.problem = report.problem;
    if (report.type === "ProcessStarted") this.#find(report.container).phase = "running";
    if (report.type !== "ProcessEnded") return;
    const container = this.containers.get(report.container);
    if (container) this.#remove(container);
    if (container?.phase === "running") this.#endedApplications.set(report.container, container.order.application);
    if (isLocalContainer(report.container)) this.tombstones.add(report.container);
    for (const oldest of this.tombstones.size > tombstoneLimit * 1.1 ? this.tombstones : []) {
      if (this.tombstones.size <= tombstoneLimit) break;
      this.tombstones.delete(oldest);
    }
  }

  #find(id: number): NodeContainer {
    return present(this.containers.get(id), `container ${id}`);
  }

  #move(container: NodeContainer, change: Partial<NodeContainer>): void {
    this.#remove(container);
    this.#insert(Object.assign(container, change));
  }

  #insert(container: NodeContainer): void {
    this.containers.set(container.order.container, container);
    if (container.phase !== "waiting") this.free.allocate(container);
    else if (container.execution === "GUARANTEED") this.guaranteedQueue.add(container);
    else this.opportunisticQueue.add(container);
  }

  #remove(container: NodeContainer): void {
    this.containers.delete(container.order.container);
    if (container.phase !== "waiting") this.free.release(container);
    else if (!this.guaranteedQueue.delete(container)) this.opportunisticQueue.delete(container);
  }
}
