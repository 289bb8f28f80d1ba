import type { Incoming } from "../../services/platform/bus/bus.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import type { Process } from "./process.js";
import { check, longestDelayMs, type World } from "./world.js";

/** The silence after which a committer that has been replaced may take the lead back. */
const takingBackMs = 6_000;

interface Term {
  readonly leader: Process;
  readonly epoch: number;
  readonly beganMs: number;
  /** When the broker last stored a message of the leader's on `events`. Null before the first. */
  heardMs: number | null;
  longestSilenceMs: number;
}

/** Checks each change of leader against what really happened to the leader before. */
export class Takeovers {
  readonly #world: World;
  readonly #haveLed = new WeakSet<Process>();
  #term: Term | null = null;

  constructor(world: World) {
    this.#world = world;
  }

  stored({ topic, value }: Incoming, sender: Process): void {
    const term = this.#term;
    if (topic !== "events" || sender !== term?.leader) return;
    // What it announced before this term, such as its probes as a standby, can arrive seconds late.
    if (codecs.Announcement.matches(value) && codecs.Announcement.decode(value).epoch < term.epoch) return;
    this.#measureSilence(term);
    term.heardMs = this.#world.nowMs;
  }

  claimed(successor: Process, epoch: number): void {
    const world = this.#world;
    const term = this.#term;
    if (term?.leader.alive) {
      const { name } = term.leader;
      world.note("living leader replaced", name);
      check(!this.#wasSound(term), "a sound leader is never replaced", () => `${successor.name} has replaced ${name}`);
      if (this.#haveLed.has(successor)) {
        world.note("lead taken back", successor.name);
        this.#measureSilence(term);
        check(
          term.longestSilenceMs >= takingBackMs,
          "committers do not take turns",
          () => `${successor.name} leads again, though ${name} was silent for ${term.longestSilenceMs} ms at most`,
        );
      }
    }
    this.#haveLed.add(successor);
    this.#term = { leader: successor, epoch, beganMs: world.nowMs, heardMs: null, longestSilenceMs: 0 };
  }

  #measureSilence(term: Term): void {
    term.longestSilenceMs = Math.max(term.longestSilenceMs, this.#world.nowMs - (term.heardMs ?? term.beganMs));
  }

  /** Whether it got going, and met no fault but those that all share: of the broker, the store, or other processes. */
  #wasSound({ leader, beganMs, heardMs }: Term): boolean {
    const { pausedUntilMs, partitionedUntilMs, sendsFailUntilMs, fullBuffer } = leader;
    const delayedUntilMs = this.#world.lastDelayAtMs + longestDelayMs;
    const troubledUntilMs = Math.max(
      pausedUntilMs,
      partitionedUntilMs,
      sendsFailUntilMs,
      fullBuffer.untilMs,
      delayedUntilMs,
    );
    return heardMs !== null && troubledUntilMs <= beganMs;
  }
}
