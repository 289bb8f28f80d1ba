import type { Announcement } from "../core/messages.generated.js";
import type { Clock, Timer } from "../lifecycle/clock.js";
import type { Bus, Incoming } from "../platform/bus/bus.js";
import { createLifetime } from "../platform/bus/lifetime.js";
import { codecs, DecodeError } from "../platform/codec/codecs.js";
import type { Replica } from "./replica.js";

/** So many probes must come back, one after another, with nothing from the leader between them. */
const probesNeeded = 4;
/** A leader that has not been heard yet may be of a release that announces only once a second. */
const sessionsForUnheard = 2;
/** Whoever was replaced while alive knows that one session of silence proves too little in this cluster. */
const sessionsPerReplacement = 5;
/** Enough for the leader to find its way back to a broker that has been away. */
const longestAllowanceMs = 5_000;

export interface LeaderWatchOptions {
  readonly bus: Pick<Bus, "send">;
  readonly clock: Clock;
  /** A random UUID. */
  newId(): string;
  readonly replica: Pick<Replica, "state" | "clockMs">;
  /** The standby's own setting, which counts until the leader has announced one. */
  readonly sessionMs: number;
  /** How often this committer has lately been replaced as the leader. */
  timesReplaced(): number;
}

/**
 * A standby's failure detector for the leader. To hear nothing on `events` proves nothing, because the broker or the
 * standby itself may be what is slow. So in the second half of the session it sends probes through that topic, which has
 * one partition: if they come back and nothing else does, it is the leader that is silent.
 */
export class LeaderWatch {
  readonly #options: LeaderWatchOptions;
  readonly #lifetime = createLifetime();
  /** Resolves once the leader of `epoch` has resigned, or its silence is proved. */
  readonly gone = this.#lifetime.done;
  epoch = 0;
  #watching = false;
  #announcedMs: number | null = null;
  #returned = 0;
  #awaited: { readonly id: string; readonly sentAtMs: number } | null = null;
  #timer: Timer | null = null;

  constructor(options: LeaderWatchOptions) {
    this.#options = options;
  }

  /** To be called once `events` is being read. */
  start(): void {
    this.#watching = true;
    this.epoch = this.#options.replica.state.epoch;
    this.#restart();
  }

  stop(): void {
    this.#watching = false;
    this.#awaited = null;
    this.#timer?.cancel();
  }

  /** Takes messages of `events`, after the replica has. */
  hear(messages: readonly Incoming[]): void {
    if (!this.#watching) return;
    const { epoch } = this.#options.replica.state;
    let heard = epoch !== this.epoch;
    if (heard) [this.epoch, this.#announcedMs] = [epoch, null];
    let probeReturned = false;
    for (const message of messages) {
      const announcement = announcementIn(message);
      if (announcement === null) heard = true;
      else if (announcement.probe !== null) probeReturned ||= announcement.probe === this.#awaited?.id;
      else if (announcement.epoch === epoch) [heard, this.#announcedMs] = [true, announcement.sessionMs];
    }
    if (this.#announcedMs === 0) this.#finish();
    else if (heard) this.#restart();
    else if (probeReturned) this.#countProbe();
  }

  get #patienceMs(): number {
    const { sessionMs, timesReplaced } = this.#options;
    const sessions = Math.max(sessionsPerReplacement * timesReplaced(), this.#announcedMs ? 1 : sessionsForUnheard);
    return sessions * (this.#announcedMs ?? sessionMs);
  }

  #restart(): void {
    this.#returned = 0;
    this.#probeAfter(this.#patienceMs / 2);
  }

  #countProbe(): void {
    const { clock } = this.#options;
    const tookMs = clock.elapsedMs() - (this.#awaited?.sentAtMs ?? 0);
    // What has held up the probe may still be holding up the leader, which is given as long again.
    if (++this.#returned < probesNeeded) this.#probeAfter(Math.min(tookMs, longestAllowanceMs));
    else this.#finish();
  }

  #probeAfter(extraMs: number): void {
    const { clock, newId } = this.#options;
    this.#awaited = null;
    this.#after(extraMs + this.#patienceMs / 2 / probesNeeded, () => {
      this.#awaited = { id: newId(), sentAtMs: clock.elapsedMs() };
      this.#send(this.#awaited.id);
    });
  }

  /** It is repeated until it is heard, since a send can fail and a broker can lose a message. */
  #send(probe: string): void {
    const { bus, replica, sessionMs } = this.#options;
    const { revision, epoch } = replica.state;
    const value = codecs.Announcement.encode({ revision, epoch, clockMs: replica.clockMs, sessionMs, probe });
    const repeat = (): void => {
      if (this.#awaited?.id === probe) this.#after(sessionMs, () => this.#send(probe));
    };
    bus.send([{ topic: "events", key: null, value, type: "Announcement" }]).then(repeat, repeat);
  }

  #after(delayMs: number, action: () => void): void {
    this.#timer?.cancel();
    this.#timer = this.#options.clock.after(delayMs, action);
  }

  #finish(): void {
    this.stop();
    this.#lifetime.finish();
  }
}

/** Null for anything else, which is a batch or the message of a later release. */
function announcementIn({ value }: Incoming): Announcement | null {
  try {
    return codecs.Announcement.matches(value) ? codecs.Announcement.decode(value) : null;
  } catch (error) {
    if (error instanceof DecodeError) return null;
    throw error;
  }
}
