import type { Topic } from "../platform/bus/bus.js";
import type { VirtualTimerQueue } from "./virtual-timer-queue.js";

/** One message on its way to one reader. */
export interface Hop {
  readonly topic: Topic;
  /** The node, allocator or application at the other end from the committer. */
  readonly peer: string;
  readonly message: unknown;
}

/**
 * Says when a message arrives, as delays on top of the latency: `[0]` is the usual, `[]` drops it, and `[0, 50]`
 * delivers it twice.
 */
export type Interference = (hop: Hop, nowMs: number) => readonly number[];

const undisturbed = [0];

/** Every message of a virtual cluster passes through here. */
export class VirtualBus {
  /** It may be set or cleared at any time. */
  interference: Interference | null = null;
  readonly #timers: VirtualTimerQueue;
  readonly #latencyMs: number;
  /** By topic and peer, when the last delayed message arrives. As on a partition, none overtakes it. */
  readonly #blockedUntilMs = new Map<string, number>();

  constructor(timers: VirtualTimerQueue, latencyMs: number) {
    this.#timers = timers;
    this.#latencyMs = latencyMs;
  }

  send<Message>(topic: Topic, peer: string, message: Message, deliver: (message: Message) => void): void {
    const { nowMs } = this.#timers;
    const delaysMs = this.interference?.({ topic, peer, message }, nowMs) ?? undisturbed;
    for (const [copy, delayMs] of delaysMs.entries()) {
      let atMs = nowMs + this.#latencyMs + delayMs;
      // A repeat is a second send, and holds up nothing that was sent between the two.
      if (copy === 0 && (delayMs > 0 || this.#blockedUntilMs.size > 0)) atMs = this.#inOrder(`${topic} ${peer}`, atMs);
      this.#timers.at(atMs, () => deliver(message));
    }
  }

  #inOrder(channel: string, earliestMs: number): number {
    const atMs = Math.max(earliestMs, this.#blockedUntilMs.get(channel) ?? earliestMs);
    if (atMs > this.#timers.nowMs + this.#latencyMs) this.#blockedUntilMs.set(channel, atMs);
    else this.#blockedUntilMs.delete(channel);
    return atMs;
  }
}
