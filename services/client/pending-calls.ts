import type { Allocate } from "../core/messages.generated.js";

export interface PendingCall {
  call: Allocate;
  sentAtMs: number;
  /** The master has been given this call's local grants, by its proxy or by a numbered notice. */
  locallyGranted: boolean;
}

export const firstResendMs = 2_000;
const longestResendMs = 10_000;

/**
 * The allocate calls that the committer has not answered, and when to send them again. Silence usually means a slow or
 * absent committer, to which more copies are no help. So only the oldest call is repeated, as a probe, and the rest
 * only if the probe is answered and they still are not.
 */
export class PendingCalls {
  /** In order of sequence. */
  readonly calls = new Map<number, PendingCall>();
  #highestAnswered = 0;
  #quietSinceMs = 0;
  #pauseMs = firstResendMs;
  #probe: { readonly sequence: number; readonly atMs: number } | null = null;
  #rewound = { to: 0, atMs: 0 };

  add(call: Allocate, nowMs: number): void {
    if (this.calls.size === 0) this.#quietSinceMs = nowMs;
    this.calls.set(call.sequence, { call, sentAtMs: nowMs, locallyGranted: false });
  }

  /** False for a repeated answer. */
  remove(sequence: number, nowMs: number): boolean {
    if (!this.calls.delete(sequence)) return false;
    this.#highestAnswered = Math.max(this.#highestAnswered, sequence);
    this.#pauseMs = firstResendMs;
    this.#quietSinceMs = nowMs;
    return true;
  }

  /** The committer expects this number. Each call that overtook it is refused alike, and only the first refusal counts. */
  rewind(expected: number, nowMs: number): Allocate[] {
    if (this.#rewound.to === expected && nowMs - this.#rewound.atMs < firstResendMs / 2) return [];
    this.#rewound = { to: expected, atMs: nowMs };
    return this.#resend(({ call }) => call.sequence >= expected, nowMs);
  }

  due(nowMs: number): Allocate[] {
    const oldest = this.calls.values().next().value;
    if (!oldest) return [];
    // Answers come in order, so one that a later answer has overtaken is lost, however busy the line is.
    const isLost = ({ call, sentAtMs }: PendingCall): boolean =>
      call.sequence < this.#highestAnswered && nowMs - sentAtMs >= firstResendMs;
    if (nowMs - this.#quietSinceMs < this.#pauseMs) return isLost(oldest) ? this.#resend(isLost, nowMs) : [];
    this.#quietSinceMs = nowMs;
    const probe = this.#probe;
    if (probe && !this.calls.has(probe.sequence) && oldest.sentAtMs <= probe.atMs) {
      return this.#resend(({ sentAtMs }) => sentAtMs <= probe.atMs, nowMs);
    }
    this.#probe = { sequence: oldest.call.sequence, atMs: nowMs };
    this.#pauseMs = Math.min(2 * this.#pauseMs, longestResendMs);
    return this.#resend((each) => each === oldest, nowMs);
  }

  #resend(chosen: (pending: PendingCall) => boolean, nowMs: number): Allocate[] {
    const again = [...this.calls.values()].filter(chosen);
    for (const pending of again) pending.sentAtMs = nowMs;
    return again.map(({ call }) => call);
  }
}
