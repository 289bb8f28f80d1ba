import { Leader, type Now } from "../../committer/leader.js";
import { Replica } from "../../committer/replica.js";
import { type CommitterSettings, probeIntervalMs } from "../../committer/settings.js";
import type { State } from "../../core/state.js";
import type { StoredBatch } from "../../platform/store/store.js";
import { Alarm } from "../agenda.js";
import { partitionCount } from "./faulty-bus.js";
import { Process, type Restartable } from "./process.js";
import { catchUp, type Follower, follow, type Surroundings } from "./surroundings.js";
import { portraitOf } from "./witness.js";

const afterConflictMs = 500;

/** The production replica and leader, in a loop that does what `startCommitter` does. */
export class CommitterHost implements Restartable {
  process: Process;
  /** How far its wall clock is off. */
  skewMs = 0;
  readonly #around: Surroundings;
  readonly #settings: CommitterSettings;
  /** As far as it has been told. */
  #elected = false;
  #standby: { readonly replica: Replica; readonly follower: Follower; readonly stop: () => void } | null = null;
  #term: Term | null = null;

  constructor(around: Surroundings, name: string, settings: CommitterSettings) {
    this.#around = around;
    this.#settings = settings;
    this.process = new Process(around.world, name);
    this.#standBy();
  }

  /** Null while it has none. */
  get state(): State | null {
    return this.#term?.leader.state ?? this.#standby?.replica.state ?? null;
  }

  start(): void {
    if (this.process.alive) return;
    this.process = new Process(this.#around.world, this.process.name);
    this.#elected = false;
    this.#standby = this.#term = null;
    this.#standBy();
  }

  setElected(elected: boolean): void {
    this.#elected = elected;
    if (elected) this.#lead();
    else this.#term?.end(0);
  }

  #standBy(): void {
    const { store, witness } = this.#around;
    store.whenReachable(this.process, () => {
      const published = witness.log.at(-1)?.batch.published ?? 0;
      const replica = new Replica(witness.loadState(published), published);
      const follower: Follower = {
        state: replica.state,
        apply: (batch, hash) => {
          replica.apply(batch, hash);
          if (witness.compares(batch.revision))
            witness.compare(this.process.name, batch.revision, portraitOf(replica.state));
        },
        announce: (announcement) => replica.announce(announcement),
        caughtUp: () => {},
      };
      this.#standby = { replica, follower, stop: follow(this.#around, this.process, follower) };
      this.#lead();
    });
  }

  #lead(): void {
    const { store, world } = this.#around;
    store.whenReachable(this.process, () => {
      if (!this.#elected || this.#standby === null) return;
      const { replica, follower, stop } = this.#standby;
      this.#standby = null;
      stop();
      catchUp(this.#around, follower);
      const now = (): Now => ({
        wallMs: world.wallMs + this.skewMs,
        elapsedMs: world.nowMs + (world.bug === "wall clock drives timers" ? Math.abs(this.skewMs) : 0),
      });
      const { name } = this.process;
      const options = { replica, name, settings: this.#settings, bus: "faulty", partitionCount, newId: world.newId };
      this.#term = new Term(this.#around, this.process, new Leader(options, now()), now, (pauseMs) => {
        this.#term = null;
        this.process.after(pauseMs, () => this.#standBy());
      });
    });
  }
}

/** The I/O around one leader. */
class Term {
  readonly leader: Leader;
  readonly #around: Surroundings;
  readonly #process: Process;
  readonly #now: () => Now;
  readonly #ended: (pauseMs: number) => void;
  readonly #alarm: Alarm;
  /** Null until the log is claimed. */
  #stopInput: (() => void) | null = null;
  #over = false;
  #writing = false;
  readonly #unacknowledged: { readonly revision: number; acknowledged: boolean }[] = [];

  constructor(around: Surroundings, process: Process, leader: Leader, now: () => Now, ended: (ms: number) => void) {
    this.leader = leader;
    this.#around = around;
    this.#process = process;
    this.#now = now;
    this.#ended = ended;
    this.#alarm = new Alarm(around.world.agenda, () => process.run(() => this.#act(() => leader.tick(now()))));
    this.#write();
  }

  end(pauseMs: number): void {
    if (this.#over) return;
    this.#over = true;
    this.#stopInput?.();
    this.#ended(pauseMs);
  }

  #act(step: () => void): void {
    if (this.#over) return;
    step();
    this.#write();
    this.#alarm.set(this.#around.world.nowMs + this.leader.wakeAtMs - this.#now().elapsedMs);
  }

  #write(): void {
    if (this.#writing || this.#over) return;
    const { leader } = this;
    const { world, witness } = this.#around;
    const batch = leader.nextAppend();
    if (batch === null) {
      this.#publish();
      return;
    }
    const { revision } = batch;
    const portrait = revision === leader.state.revision && witness.compares(revision) ? portraitOf(leader.state) : null;
    const early = world.bug === "publish before append" && this.#stopInput !== null;
    this.#writing = true;
    this.#append(batch, () => {
      if (portrait !== null && world.bug === undefined) witness.compare("the leader", revision, portrait);
      if (!early) leader.appended();
      this.#writing = false;
      if (this.#stopInput === null) this.#begin();
      this.#publish();
      this.#write();
    });
    if (!early) return;
    leader.appended();
    this.#publish();
  }

  #append(batch: StoredBatch, appended: () => void): void {
    const { store, world } = this.#around;
    this.#process.step(() =>
      store.append(this.#process, batch, (outcome) => {
        if (this.#over) return;
        if (outcome === "conflict") this.end(afterConflictMs);
        else if (outcome === "unknown" && world.bug !== "unknown append taken as done") this.#append(batch, appended);
        else this.#process.step(appended);
      }),
    );
  }

  #begin(): void {
    const { leader } = this;
    const { bus, world } = this.#around;
    const sources = leader.sources.map((source) =>
      world.bug === "input read from its end" ? { ...source, from: "end" as const } : source,
    );
    this.#stopInput = bus.read(this.#process, sources, (messages) =>
      this.#act(() => leader.receive(messages, this.#now())),
    );
    const probe = (): void =>
      this.#act(() => {
        leader.probe(this.#now());
        this.#process.after(probeIntervalMs, probe);
      });
    this.#process.after(probeIntervalMs, probe);
    this.#alarm.set(world.nowMs);
  }

  #publish(): void {
    const output = this.#over ? null : this.leader.takeOutput();
    if (output === null) return;
    const sent = { revision: output.revision, acknowledged: false };
    const waiting = this.#unacknowledged;
    waiting.push(sent);
    this.#around.bus.send(this.#process, output.messages, () => {
      sent.acknowledged = true;
      for (; waiting[0]?.acknowledged; waiting.shift()) this.leader.published(waiting[0].revision);
    });
  }
}
