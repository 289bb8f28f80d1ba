import { gatewayLeaseMs, heartbeatLeaseMs, silentAfterMs } from "../../core/model/node-timeout.js";
import type { AgentState } from "./agent-state.js";

/** Until when the node cannot have been declared lost, by what Kafka and the gateways have answered. */
export class Lease {
  readonly #state: Pick<AgentState, "nodeTimeoutMs">;
  #takenAtMs: number;
  #vouchedAtMs = Number.NEGATIVE_INFINITY;
  #askedAtMs = Number.NEGATIVE_INFINITY;

  constructor(state: Pick<AgentState, "nodeTimeoutMs">, nowMs: number) {
    this.#state = state;
    this.#takenAtMs = nowMs;
  }

  get untilMs(): number {
    const { nodeTimeoutMs } = this.#state;
    if (nodeTimeoutMs === null) return Number.POSITIVE_INFINITY;
    return Math.max(this.#takenAtMs + heartbeatLeaseMs(nodeTimeoutMs), this.vouchedUntilMs);
  }

  get vouchedUntilMs(): number {
    return this.#vouchedAtMs + gatewayLeaseMs(this.#state.nodeTimeoutMs ?? 0);
  }

  /** Whether Kafka has taken no heartbeat for so long that the committer would call the node silent. */
  isSilent(nowMs: number): boolean {
    return nowMs - this.#takenAtMs > silentAfterMs(this.#state.nodeTimeoutMs ?? Number.POSITIVE_INFINITY);
  }

  onHeartbeatTaken(sentAtMs: number): void {
    this.#takenAtMs = Math.max(this.#takenAtMs, sentAtMs);
  }

  onVouched(askedAtMs: number): void {
    this.#vouchedAtMs = Math.max(this.#vouchedAtMs, askedAtMs);
  }

  /** Whether to ask a gateway now. Several questions fit in one answer's lease, so one that fails does no harm. */
  takeTurnToAsk(nowMs: number): boolean {
    if (!this.isSilent(nowMs) || nowMs - this.#askedAtMs < (this.#state.nodeTimeoutMs ?? 0) / 10) return false;
    this.#askedAtMs = nowMs;
    return true;
  }
}
