import { present } from "../core/errors.js";
import { addToDigest, isLocalContainer } from "../core/ids.js";
import type { Execution, Report, Resources, StartOrder } from "../core/messages.generated.js";
import { Room } from "./room.js";

/** How many ended local containers an agent remembers, so that a late order for one starts nothing. */
export const tombstoneLimit = 100_000;

export type StopReason = "KILLED" | "DISPLACED";

/** A container from its order to its end. */
export interface Held {
  readonly order: StartOrder;
  readonly size: Resources;
  /** A numbered order has named it, so it is in the digest. */
  numbered: boolean;
  execution: Execution;
  gpus: readonly number[];
  /** From `spawned` on it may have a process, holds room, and is never spawned again. */
  phase: "waiting" | "spawned" | "running";
  stopping: StopReason | null;
}

/** What an agent writes down. Entries are plain JSON, and their shapes are a file format. */
export type Entry =
  | {
      readonly type: "Snapshot";
      readonly incarnation: number;
      readonly applied: number;
      readonly acknowledged: number;
      readonly leaving: boolean;
      readonly problem: string | null;
      readonly reports: readonly Report[];
      readonly containers: readonly Readonly<Held>[];
      readonly tombstones: readonly number[];
    }
  | { readonly type: "Joined"; readonly incarnation: number }
  | { readonly type: "Leaving" }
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
export class Ledger {
  /** 0 until the agent has first joined. */
  incarnation = 0;
  applied = 0;
  acknowledged = 0;
  /** This incarnation is over, and the next begins when its containers are gone. */
  leaving = false;
  problem: string | null = null;
  /** Numbered from `acknowledged + 1`. */
  reports: Report[] = [];
  /** Those with a process stand in the order of their starts. */
  readonly containers = new Map<number, Held>();
  /** The waiting opportunistic containers, oldest first. */
  readonly queue = new Set<Held>();
  /** The waiting guaranteed containers. */
  readonly blocked = new Set<Held>();
  /** Oldest first. */
  readonly tombstones = new Set<number>();
  /** What the containers that are past waiting leave. */
  readonly room: Room;

  constructor(capacity: Resources) {
    this.room = new Room(capacity);
  }

  apply(entry: Entry): void {
    switch (entry.type) {
      case "Snapshot":
        this.incarnation = entry.incarnation;
        this.applied = entry.applied;
        this.acknowledged = entry.acknowledged;
        this.leaving = entry.leaving;
        this.problem = entry.problem;
        this.reports = [...entry.reports];
        for (const held of entry.containers) this.insert({ ...held });
        for (const id of entry.tombstones) this.tombstones.add(id);
        return;
      case "Joined":
        this.incarnation = entry.incarnation;
        this.applied = 0;
        this.acknowledged = 0;
        this.leaving = false;
        this.reports = [];
        return;
      case "Leaving":
        this.leaving = true;
        return;
      case "Applied":
        this.applied = entry.through;
        return;
      case "Acknowledged":
        this.reports.splice(0, entry.through - this.acknowledged);
        this.acknowledged = entry.through;
        return;
      case "Taken": {
        const { order } = entry;
        const { size, execution, gpus } = order;
        this.insert({ order, size, execution, gpus, numbered: order.number > 0, phase: "waiting", stopping: null });
        return;
      }
      case "Numbered":
        this.held(entry.container).numbered = true;
        return;
      case "ExecutionSet": {
        const held = this.held(entry.container);
        if (held.phase === "waiting") this.move(held, { execution: entry.execution, gpus: entry.gpus });
        else held.execution = entry.execution;
        return;
      }
      case "Spawned":
        this.move(this.held(entry.container), { phase: "spawned", gpus: entry.gpus });
        return;
      case "Stopping":
        this.held(entry.container).stopping = entry.reason;
        return;
      case "Reported":
        this.report(entry.report);
    }
  }

  /** One entry that can stand in place of all so far. */
  snapshot(): Entry {
    const { incarnation, applied, acknowledged, leaving, problem } = this;
    const containers = Array.from(this.containers.values(), (held) => ({ ...held }));
    const lists = { reports: [...this.reports], containers, tombstones: [...this.tombstones] };
    return { type: "Snapshot", incarnation, applied, acknowledged, leaving, problem, ...lists };
  }

  /** The ids behind the digest. */
  numbered(): number[] {
    const ids: number[] = [];
    for (const [id, held] of this.containers) if (held.numbered) ids.push(id);
    return ids;
  }

  digest(): number {
    return this.numbered().reduce(addToDigest, 0);
  }

  private report(report: Report): void {
    this.reports.push(report);
    if (report.type === "HealthChanged") this.problem = report.problem;
    if (report.type === "ProcessStarted") this.held(report.container).phase = "running";
    if (report.type !== "ProcessEnded") return;
    const held = this.containers.get(report.container);
    if (held) this.remove(held);
    if (isLocalContainer(report.container)) this.tombstones.add(report.container);
    for (const oldest of this.tombstones.size > tombstoneLimit * 1.1 ? this.tombstones : []) {
      if (this.tombstones.size <= tombstoneLimit) break;
      this.tombstones.delete(oldest);
    }
  }

  private held(id: number): Held {
    return present(this.containers.get(id), `container ${id}`);
  }

  private move(held: Held, change: Partial<Held>): void {
    this.remove(held);
    this.insert(Object.assign(held, change));
  }

  private insert(held: Held): void {
    this.containers.set(held.order.container, held);
    if (held.phase !== "waiting") this.room.take(held);
    else if (held.execution === "GUARANTEED") this.blocked.add(held);
    else this.queue.add(held);
  }

  private remove(held: Held): void {
    this.containers.delete(held.order.container);
    if (held.phase !== "waiting") this.room.give(held);
    else if (!this.blocked.delete(held)) this.queue.delete(held);
  }
}
