import { limits } from "../core/limits.js";
import type { Heartbeat, Report } from "../core/messages.generated.js";
import type { Ledger } from "./ledger.js";

/** Leaves the other half of a message to the list of held containers. */
const reportBytesLimit = limits.messageBytes / 2;

/** Decides when a heartbeat is due, and what it says. It holds nothing that must survive a restart. */
export class Pulse {
  dueAtMs: number;
  /** The highest order number heard of. */
  private heardOf = 0;
  /** Until this report is acknowledged, the agent cannot know which orders it missed while it was away. */
  private greeting = 0;
  /** The number of the last report that any heartbeat carried, and whether that heartbeat had to leave some out. */
  private sentThrough = 0;
  private overflowed = false;
  private listHeld = false;
  private changed = true;
  private readonly node: string;
  private readonly ledger: Ledger;
  private readonly intervalMs: number;

  constructor(node: string, ledger: Ledger, intervalMs: number, nowMs: number) {
    this.node = node;
    this.ledger = ledger;
    this.intervalMs = intervalMs;
    this.dueAtMs = nowMs;
  }

  get greeted(): boolean {
    return this.ledger.acknowledged >= this.greeting;
  }

  get idle(): boolean {
    return !this.changed && this.ledger.reports.length === 0 && !this.missedOrders();
  }

  /** Called when the latest report is the node's description. */
  greet(nowMs: number): void {
    this.greeting = this.ledger.acknowledged + this.ledger.reports.length;
    this.heardOf = 0;
    this.overflowed = false;
    this.change(nowMs);
  }

  /** While the reports overflow a heartbeat, another would only repeat it. */
  change(byMs: number): void {
    this.changed = true;
    if (!this.overflowed) this.dueAtMs = Math.min(this.dueAtMs, byMs);
  }

  acknowledged(nowMs: number): void {
    this.overflowed = false;
    if (this.ledger.acknowledged + this.ledger.reports.length > this.sentThrough) this.change(nowMs);
  }

  gap(through: number, nowMs: number): void {
    if (this.heardOf <= this.ledger.applied) this.change(nowMs);
    this.heardOf = Math.max(this.heardOf, through);
  }

  askedForHeld(nowMs: number): void {
    this.listHeld = true;
    this.change(nowMs);
  }

  beat(nowMs: number): Heartbeat {
    const { ledger } = this;
    const reports = firstReports(ledger.reports);
    const whole = reports.length === ledger.reports.length;
    const held = whole && this.listHeld ? ledger.numbered() : null;
    if (whole) this.listHeld = false;
    this.overflowed = !whole;
    this.sentThrough = ledger.acknowledged + reports.length;
    this.changed = false;
    this.dueAtMs = nowMs + this.intervalMs;
    return {
      node: this.node,
      incarnation: ledger.incarnation,
      applied: ledger.applied,
      missedOrders: this.missedOrders(),
      acknowledged: ledger.acknowledged,
      reports,
      digest: whole ? ledger.digest() : null,
      held,
      waiting: ledger.queue.size,
    };
  }

  private missedOrders(): boolean {
    return !this.greeted || this.heardOf > this.ledger.applied;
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
      return 32 + 3 * report.application.length;
    default:
      return 3 * JSON.stringify(report).length;
  }
}
