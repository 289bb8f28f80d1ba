import type { Logger } from "pino";
import { type Clock, sleep, type Timer } from "../lifecycle/clock.js";
import { outageBackOff, retry, warnOfOutage } from "../lifecycle/retry.js";
import type { Bus, Subscription } from "../platform/bus/bus.js";
import { createLifetime } from "../platform/bus/lifetime.js";
import { batchAt, isOutage } from "../platform/log/read.js";
import type { Store, StoredBatch } from "../platform/store/store.js";
import type { Leader, Now } from "./leader.js";
import { Publisher } from "./publisher.js";
import { probeIntervalMs } from "./settings.js";
import type { InputMessage } from "./teams/messages.js";
import { TeamLinks } from "./teams/team-links.js";

/** Input is left on the bus while more than this many batches wait for the store. */
const mostBatchesWaiting = 8;
/**
 * A long fetch is decided in slices, so that allocators and masters can start on the first while the rest is decided.
 */
const messagesPerSlice = 1_000;
const signsPerSession = 6;

export function nowOn(clock: Clock): Now {
  return { wallMs: clock.wallMs(), elapsedMs: clock.elapsedMs() };
}

export interface TermOptions {
  readonly leader: Leader;
  readonly bus: Pick<Bus, "read" | "send" | "openTeam">;
  readonly store: Store;
  /** After how much silence a standby may take over. Null where there can be none. */
  readonly sessionMs: number | null;
  readonly clock: Clock;
  readonly log: Logger;
  /** How much output may be unacknowledged by the bus. */
  readonly windowBytes?: number | undefined;
}

/**
 * The I/O around one `Leader`: it feeds it input, probes and ticks, appends its batches, and publishes the output of
 * those that are durable. While the store or the bus is behind, all three kinds of step wait.
 */
export class Term {
  readonly #options: TermOptions;
  readonly #teams: TeamLinks;
  readonly #publisher: Publisher;
  readonly #lifetime = createLifetime();
  /** Resolves when another has appended to the log, or after `end`. */
  readonly done = this.#lifetime.done;
  /** An ending term takes no more steps, but still appends and publishes what it has decided. */
  #phase: "claiming" | "leading" | "ending" | "over" = "claiming";
  #input: Subscription | null = null;
  /** Null while no batch waits for the store. */
  #writing: Promise<void> | null = null;
  #claimed = false;
  #checking = false;
  #appendFails = false;
  #signTimer: Timer | null = null;
  #probeTimer: Timer | null = null;
  #tickTimer: Timer | null = null;
  #tickAtMs = Infinity;
  /** The steps that are due, in order, and are held back by back-pressure. At most one of each kind. */
  readonly #heldBack: (() => void)[] = [];

  constructor(options: TermOptions) {
    this.#options = options;
    this.#teams = new TeamLinks({ ...options, receive: (messages) => this.#receive(messages) });
    this.#publisher = new Publisher({
      ...options,
      bus: this.#teams,
      onProgress: () => {
        if (this.leading) this.#scheduleTick();
        this.#runHeldBack();
      },
      onError: (error) => this.#fail(error),
    });
    this.#begin().catch((error) => this.#fail(error));
  }

  /** Whether it has claimed the log and reads its input. */
  get leading(): boolean {
    return this.#phase === "leading";
  }

  /** Whether it leads, and the store takes its batches. */
  get ready(): boolean {
    return this.leading && !this.#appendFails;
  }

  /** Takes no more input, and finishes what is decided if that can be done in time. Otherwise the next leader will. */
  async end(timeoutMs: number): Promise<void> {
    if (this.#phase === "over") return;
    await this.#leave("ending");
    const flushed = new AbortController();
    void this.#flushed().then(() => flushed.abort());
    await sleep(this.#options.clock, timeoutMs, flushed.signal);
    this.#resign();
    await this.#leave("over");
    this.#lifetime.finish();
  }

  async #flushed(): Promise<void> {
    await this.#writing;
    await this.#publisher.flushed();
  }

  async #begin(): Promise<void> {
    const { leader, bus, log, sessionMs } = this.#options;
    const claim = leader.nextAppend();
    if (claim === null || !(await this.#append(claim))) return;
    this.#claimed = true;
    // Nothing is published before the inputs are read, or a proposal that answers the new epoch could be missed.
    const input = await bus.read(leader.sources, (messages) => this.#receive(messages));
    if (this.#phase !== "claiming") return input.close();
    this.#phase = "leading";
    this.#input = input;
    input.done.catch((error) => this.#fail(error));
    log.info({ epoch: leader.state.epoch, revision: leader.state.revision }, "leading");
    this.#scheduleProbe();
    this.#step((now) => leader.tick(now));
    if (sessionMs !== null) this.#showLife(sessionMs);
  }

  /** Back-pressure does not hold it up: a leader that waits for the store or the bus is as good as any other. */
  #showLife(sessionMs: number): void {
    const { leader, bus, clock } = this.#options;
    const again = (): void => {
      if (this.#phase !== "over")
        this.#signTimer = clock.after(sessionMs / signsPerSession, () => this.#showLife(sessionMs));
    };
    bus.send([leader.signOfLife(nowOn(clock), sessionMs)]).then(again, again);
  }

  /** Spares the standbys their wait. If the message is lost, the silence says the same. */
  #resign(): void {
    const { leader, bus, clock } = this.#options;
    if (this.#claimed && this.#phase !== "over") bus.send([leader.signOfLife(nowOn(clock), 0)]).catch(() => {});
  }

  /** A leader with nothing to append would not run into the store's fence, and so has to look for a successor. */
  async #checkStillLeading(): Promise<void> {
    const { leader, store } = this.#options;
    const { revision } = leader.state;
    if (this.#writing !== null || this.#checking) return;
    this.#checking = true;
    const next = await batchAt(store, revision + 1).catch(() => null);
    this.#checking = false;
    if (next !== null && leader.state.revision === revision && this.leading) await this.#giveWay(next.revision);
  }

  async #giveWay(revision: number): Promise<void> {
    this.#options.log.warn({ revision }, "another committer has appended to the log");
    await this.#leave("over");
    this.#lifetime.finish();
  }

  async #receive(messages: readonly InputMessage[]): Promise<void> {
    const { leader, clock } = this.#options;
    for (let from = 0; from < messages.length && !this.#leaving; from += messagesPerSlice) {
      if (from > 0) await sleep(clock, 0);
      const slice = messages.slice(from, from + messagesPerSlice);
      await new Promise<void>((taken) => this.#step((now) => leader.receive(slice, now), taken));
    }
  }

  /** The interval runs from the probe before, so that markers are never closer together than that. */
  #scheduleProbe(): void {
    const { leader, clock } = this.#options;
    this.#probeTimer = clock.after(probeIntervalMs, () =>
      this.#step((now) => {
        this.#scheduleProbe();
        this.#checkStillLeading().catch((error) => this.#fail(error));
        leader.probe(now);
      }),
    );
  }

  /** A timer that is set too early costs one empty tick, and is much cheaper than setting one for each input. */
  #scheduleTick(): void {
    const { leader, clock } = this.#options;
    if (leader.wakeAtMs >= this.#tickAtMs) return;
    this.#tickTimer?.cancel();
    this.#tickAtMs = leader.wakeAtMs;
    this.#tickTimer = clock.after(this.#tickAtMs - clock.elapsedMs(), () => {
      this.#tickAtMs = -Infinity;
      this.#step((now) => {
        this.#tickAtMs = Infinity;
        leader.tick(now);
      });
    });
  }

  get #leaving(): boolean {
    return this.#phase === "ending" || this.#phase === "over";
  }

  get #behind(): boolean {
    return this.#options.leader.backlog > mostBatchesWaiting || this.#publisher.full;
  }

  /** Lets the leader decide, as soon as back-pressure allows. `settled` is called then, or when the term ends. */
  #step(decide: (now: Now) => void, settled?: () => void): void {
    this.#heldBack.push(() => {
      settled?.();
      if (this.#leaving) return;
      decide(nowOn(this.#options.clock));
      this.#teams.match(this.#options.leader.state.teams);
      this.#scheduleTick();
      this.#startWriting();
    });
    this.#runHeldBack();
  }

  #runHeldBack(): void {
    try {
      while (this.#heldBack.length > 0 && (this.#leaving || !this.#behind)) this.#heldBack.shift()?.();
    } catch (error) {
      this.#fail(error);
    }
  }

  #startWriting(): void {
    if (this.#writing !== null) return;
    const batch = this.#options.leader.nextAppend();
    if (batch !== null) this.#writing = this.#write(batch).catch((error) => this.#fail(error));
    this.#publisher.publish();
  }

  async #write(first: StoredBatch): Promise<void> {
    const { leader, clock } = this.#options;
    for (let batch: StoredBatch | null = first; batch !== null; batch = leader.nextAppend()) {
      if (!(await this.#append(batch))) return;
      this.#publisher.publish();
      this.#runHeldBack();
      // An append to SQLite never yields, and both the output and the next input need the event loop.
      await sleep(clock, 0);
    }
    this.#writing = null;
    // `nextAppend` has released any output that needed no batch of its own.
    this.#publisher.publish();
    this.#runHeldBack();
  }

  /** Whether the batch is durable. An unknown outcome is settled by repeating the very same append. */
  async #append(batch: StoredBatch): Promise<boolean> {
    const { store, leader, clock, log } = this.#options;
    const warn = warnOfOutage(log, "cannot append to the store");
    const onRetry = (error: unknown, earlierFailures: number): void => {
      this.#appendFails = true;
      warn(error, earlierFailures);
    };
    const append = (): ReturnType<Store["append"]> | null => (this.#phase === "over" ? null : store.append(batch));
    const outcome = await retry(append, { backOff: outageBackOff, isRetriable: isOutage, onRetry, clock });
    this.#appendFails = false;
    if (outcome === "appended") leader.appended();
    if (outcome === "conflict") await this.#giveWay(batch.revision);
    return outcome === "appended";
  }

  async #leave(phase: "ending" | "over"): Promise<void> {
    const input = this.#input;
    this.#input = null;
    this.#phase = phase;
    this.#probeTimer?.cancel();
    this.#tickTimer?.cancel();
    if (phase === "over") {
      this.#signTimer?.cancel();
      this.#publisher.stop();
      this.#teams.close();
    }
    this.#runHeldBack();
    await input?.close();
  }

  #fail(error: unknown): void {
    if (this.#phase === "over") return;
    this.#lifetime.fail(error);
    this.#resign();
    void this.#leave("over");
  }
}
