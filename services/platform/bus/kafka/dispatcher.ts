import type { Cluster, Place } from "./cluster.js";
import { mayPass, PassingError } from "./errors.js";
import type { Layout } from "./layout.js";
import type { Links } from "./links.js";
import { groupBy } from "./protocol.js";

/** While a request is out for longer, this is how often to ask whether its broker still leads. */
const overdueMs = 2_000;

/** The sender's or the reader's side of a dispatcher. A lane is its state for one partition. */
export interface Work<Lane> {
  /** The connections that `serve` uses. */
  readonly links: Links;
  wanted(lane: Lane): boolean;
  /** Makes one request to the leader of these lanes. Returns those that the broker refused, with the errors. */
  serve(address: string, lanes: readonly Lane[]): Promise<ReadonlyMap<Lane, unknown>>;
  /** No retry can help this lane. */
  giveUp(lane: Lane, error: unknown): void;
}

/**
 * Takes each partition's work to its leader. One request is in flight for each broker, and a lane is in at most
 * one, which keeps order. A lane that fails waits alone, so a dead broker holds up only its own partitions.
 */
export class Dispatcher<Lane extends Place> {
  private readonly cluster: Cluster;
  private readonly layout: Layout;
  private readonly work: Work<Lane>;
  /** Longest waiting first. */
  private readonly due = new Set<Lane>();
  /** In a request, or backing off. */
  private readonly held = new Set<Lane>();
  private readonly busyBrokers = new Set<string | null>();
  private readonly failuresInARow = new Map<Lane, number>();
  private scheduled = false;

  constructor(cluster: Cluster, layout: Layout, work: Work<Lane>) {
    this.cluster = cluster;
    this.layout = layout;
    this.work = work;
  }

  /** There is no linger: the request leaves when the caller's turn ends, and what comes meanwhile forms the next. */
  wake(lane: Lane): void {
    if (this.held.has(lane)) return;
    this.due.add(lane);
    if (this.scheduled) return;
    this.scheduled = true;
    queueMicrotask(() => {
      this.scheduled = false;
      this.dispatch();
    });
  }

  private dispatch(): void {
    for (const lane of this.due) if (!this.work.wanted(lane)) this.due.delete(lane);
    for (const [address, lanes] of groupBy(this.due, (lane) => this.cluster.leaderOf(lane))) {
      if (!this.busyBrokers.has(address)) void this.serve(address, lanes);
    }
  }

  private async serve(address: string | null, lanes: readonly Lane[]): Promise<void> {
    this.busyBrokers.add(address);
    for (const lane of lanes) {
      this.due.delete(lane);
      this.held.add(lane);
    }
    const failures = await this.attempt(address, lanes).catch((error) => new Map(lanes.map((lane) => [lane, error])));
    this.busyBrokers.delete(address);
    for (const lane of lanes) {
      if (failures.has(lane)) continue;
      this.failuresInARow.delete(lane);
      this.release(lane);
    }
    if (failures.size > 0) {
      this.cluster.suspect(address);
      void this.recover(failures);
    }
    this.dispatch();
  }

  private async attempt(address: string | null, lanes: readonly Lane[]): Promise<ReadonlyMap<Lane, unknown>> {
    if (address === null) throw new PassingError("a partition has no leader");
    const watch = setInterval(() => this.checkLeader(address, lanes), overdueMs).unref();
    try {
      return await this.work.serve(address, lanes);
    } finally {
      clearInterval(watch);
    }
  }

  /** A broker that hangs or loses power closes no connection. The others know sooner than a timeout would. */
  private async checkLeader(address: string, lanes: readonly Lane[]): Promise<void> {
    this.cluster.suspect(address);
    // If this fails too, the request's own deadline ends the wait.
    await this.cluster.refresh().catch(() => {});
    if (lanes.every((lane) => this.cluster.leaderOf(lane) !== address)) this.work.links.cut(address, "leads no more");
  }

  private async recover(failures: ReadonlyMap<Lane, unknown>): Promise<void> {
    const retrying: Lane[] = [];
    let earlierFailures = 0;
    for (const [lane, error] of failures) {
      if (mayPass(error) && this.work.wanted(lane)) {
        const count = this.failuresInARow.get(lane) ?? 0;
        this.failuresInARow.set(lane, count + 1);
        earlierFailures = Math.max(earlierFailures, count);
        retrying.push(lane);
      } else {
        this.work.giveUp(lane, error);
        this.release(lane);
      }
    }
    const [first] = retrying;
    if (first === undefined) return this.dispatch();
    const refreshed = this.cluster.backOff(earlierFailures, failures.get(first)).then(() => this.cluster.refresh());
    for (const lane of retrying) {
      try {
        await refreshed;
        this.layout.checkUnchanged(lane.topic);
      } catch (error) {
        if (!mayPass(error)) this.work.giveUp(lane, error);
      }
    }
    for (const lane of retrying) this.release(lane);
    this.dispatch();
  }

  private release(lane: Lane): void {
    this.held.delete(lane);
    this.due.add(lane);
  }
}
