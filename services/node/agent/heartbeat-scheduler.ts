import { limits } from "../../core/limits.js";
import type { Heartbeat, Report, StartOrder } from "../../core/messages.generated.js";
import type { AgentState } from "./agent-state.js";

/** Leaves the other half of a message to the list of held containers. */
const reportBytesLimit = limits.messageBytes / 2;
/** The longest that reports wait for starts that are under way. */
const mostHoldMs = 200;

/** Decides when a heartbeat is due, and what it says. It holds nothing that must survive a restart. */
export class HeartbeatScheduler {
  #dueAtMs: number;
  /** The containers that were spawned since the last heartbeat, and have not been heard of. */
  readonly #starting = new Set<number>();
  #heldUntilMs: number | null = null;
  /** When the next is due if there is nothing to report. */
  #regularAtMs: number;
  #highestOrderSeen = 0;
  /** The number of the report that describes the node. Until that is acknowledged, the agent may have missed orders. */
  #descriptionReport = 0;
  /** The number of the last report that any heartbeat carried, and whether that heartbeat had to leave some out. */
  #sentThrough = 0;
  #truncated = false;
  #listRequested = false;
  #changed = true;
  readonly #node: string;
  readonly #state: AgentState;
  readonly #intervalMs: number;

  constructor(node: string, state: AgentState, intervalMs: number, nowMs: number) {
    this.#node = node;
    this.#state = state;
    this.#intervalMs = intervalMs;
    this.#dueAtMs = this.#regularAtMs = nowMs;
  }

  /**
   * A node that is busy with starts gains nothing from more orders. So its reports wait, and then share a heartbeat, a
   * commit and a pass of the allocator.
   */
  get dueAtMs(): number {
    return this.#starting.size > 0 ? Math.max(this.#dueAtMs, this.#heldUntilMs ?? 0) : this.#dueAtMs;
  }

  onSpawned({ container, launch }: StartOrder, nowMs: number): void {
    // A start that waits for the network does not keep the node busy.
    if (launch.image !== null || launch.artifacts.length + launch.upload.length > 0) return;
    this.#starting.add(container);
    this.#heldUntilMs ??= Math.min(nowMs + mostHoldMs, this.#regularAtMs);
  }

  onHeardOf(container: number): void {
    this.#starting.delete(container);
  }

  get descriptionAcknowledged(): boolean {
    return this.#state.acknowledged >= this.#descriptionReport;
  }

  get idle(): boolean {
    return !this.#changed && this.#state.reports.length === 0 && !this.#missedOrders();
  }

  /** Called when the latest report is the node's description. */
  onDescribed(nowMs: number): void {
    this.#descriptionReport = this.#state.acknowledged + this.#state.reports.length;
    this.#highestOrderSeen = 0;
    this.#truncated = false;
    this.sendBy(nowMs);
  }

  /** Brings the next heartbeat forward, unless the last was truncated: until that is acknowledged, it would be the same. */
  sendBy(byMs: number): void {
    this.#changed = true;
    if (!this.#truncated) this.#dueAtMs = Math.min(this.#dueAtMs, byMs);
  }

  onAcknowledged(nowMs: number): void {
    this.#truncated = false;
    if (this.#state.acknowledged + this.#state.reports.length > this.#sentThrough) this.sendBy(nowMs);
  }

  /** Orders up to `through` exist, and some never came. The first such message brings a heartbeat that asks for them. */
  onOrderGap(through: number, nowMs: number): void {
    if (this.#highestOrderSeen <= this.#state.applied) this.sendBy(nowMs);
    this.#highestOrderSeen = Math.max(this.#highestOrderSeen, through);
  }

  /** The committer's digest differs, so it asks for the ids of the node's containers. */
  onListRequested(nowMs: number): void {
    this.#listRequested = true;
    this.sendBy(nowMs);
  }

  /** Makes the heartbeat that is due, and schedules the one after. */
  next(nowMs: number): Heartbeat {
    const state = this.#state;
    const reports = firstReports(state.reports);
    const complete = reports.length === state.reports.length;
    const held = complete && this.#listRequested ? state.orderedIds() : null;
    if (complete) this.#listRequested = false;
    this.#truncated = !complete;
    this.#sentThrough = state.acknowledged + reports.length;
    this.#changed = false;
    this.#starting.clear();
    this.#heldUntilMs = null;
    // However long the interval is set, the node must not look silent.
    this.#regularAtMs = nowMs + Math.min(this.#intervalMs, (state.nodeTimeoutMs ?? Number.POSITIVE_INFINITY) / 4);
    this.#dueAtMs = this.#regularAtMs;
    return {
      node: this.#node,
      incarnation: state.incarnation,
      applied: state.applied,
      missedOrders: this.#missedOrders(),
      acknowledged: state.acknowledged,
      reports,
      digest: complete ? state.digest() : null,
      held,
      waiting: state.opportunisticQueue.size,
    };
  }

  #missedOrders(): boolean {
    return !this.descriptionAcknowledged || this.#highestOrderSeen > this.#state.applied;
  }
}

function firstReports(reports: readonly Report[]): Report[] {
  const first: Report[] = [];
  let bytes = 0;
  for (const report of reports) {
    bytes += bytesAtMost(report);
    if (first.length === limits.reportsPerHeartbeat || (first.length > 0 && bytes > reportBytesLimit)) break;
    first.push(report);
  }
  return first;
}

/** A UTF-16 unit takes up to three bytes of UTF-8. */
function bytesAtMost(report: Report): number {
  switch (report.type) {
    case "ProcessStarted":
      return report.ports.reduce((sum, { name }) => sum + 8 + 3 * name.length, 32 + report.gpus.length);
    case "ProcessEnded":
      return 32 + 3 * report.message.length;
    case "LocalStartTaken":
    case "LostProcessEnded":
      return 32 + 3 * report.application.length;
    default:
      return 3 * JSON.stringify(report).length;
  }
}
