import { InputError, present } from "../../core/errors.js";
import { idOfTombstone } from "../../core/evolve/tombstones.js";
import type { ApplicationSettings, BatchRedacted, Event, RedactedLife } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import { redact } from "../../core/redaction.js";
import { describeProblem, idProblem } from "../../core/validation/index.js";
import { hashBatch } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import type { Store } from "../store/store.js";
import { type LogPosition, logStart } from "./chain.js";
import { batchAt, checkpointOf, type LogEntry, readLog } from "./read.js";
import { BatchRedactor } from "./redacted-batch.js";
import { type Redaction, redactionIn } from "./redaction.js";
import { loadState } from "./snapshots.js";

/** What a log has of the applications that have had one id. */
export interface RedactionPlan {
  readonly application: string;
  /** How far the log was read. */
  readonly end: LogPosition;
  /** Those that it submitted as a schedule, which are copies of it. */
  readonly runs: readonly string[];
  /** Of it and its runs, but for those that ended before the checkpoint. */
  readonly lives: readonly RedactedLife[];
  /** Jobs that ran it again, or ran such a job again. They are other applications, and are left. */
  readonly reruns: readonly string[];
  /** The jobs that it ran again, and the schedules that submitted it. They are left too. */
  readonly origins: readonly string[];
  /** Those of it and its runs that have not ended. */
  readonly open: readonly string[];
  /** The first revision whose state or batch has anything of it. Null if none has. */
  readonly fromRevision: number | null;
  /** When the last batch that has anything to erase was written. */
  readonly lastAtMs: number | null;
  readonly batches: readonly BatchRedacted[];
  /** All that the log records, of any application. */
  readonly earlier: readonly Redaction[];
}

/** Reads the whole log, and changes nothing. */
export async function planRedaction(store: Store, application: string): Promise<RedactionPlan> {
  // Every job that no schedule submitted is a run of the empty id.
  const problem = idProblem(application);
  if (problem) throw new InputError(`the application's id: ${describeProblem(problem)}`);
  const checkpoint = await checkpointOf(store);
  const state = await loadState(store, { atMost: checkpoint });
  const end = (await store.head()) ?? logStart;
  const schemas = await store.schemas();
  const redactor = new BatchRedactor(schemas);
  const tracker = new Tracker(application);
  const batches: BatchRedacted[] = [];
  const earlier: Redaction[] = [];
  let fromRevision: number | null = null;
  let lastAtMs: number | null = null;

  const take = ({ batch, stored }: Omit<LogEntry, "hash">, isTheirs: (event: Event) => boolean): void => {
    const positions: number[] = [];
    for (const [position, event] of batch.events.entries()) {
      if (!isTheirs(event)) continue;
      fromRevision ??= batch.revision;
      if (redact(event) !== event) positions.push(position);
    }
    const redaction = redactionIn(batch);
    if (redaction !== null) earlier.push(redaction);
    if (positions.length === 0) return;
    const digest = hashBatch(redactor.redact(stored.bytes, positions));
    batches.push({ type: "BatchRedacted", revision: batch.revision, positions, digest });
    lastAtMs = batch.timeMs;
  };

  if (checkpoint > 0) {
    const stored = present(await batchAt(store, checkpoint), "the checkpoint's batch");
    const batch = codecs.Batch.reader(schemas).decode(stored.bytes);
    if (tracker.start(state)) fromRevision = checkpoint;
    // The state after this batch does not say whose the containers were that ended in it. No answer is read from it.
    const isThere = fromRevision !== null;
    take({ batch, stored }, (event) => tracker.owns(event) || (isThere && containersOf(event).length > 0));
  }
  for await (const entry of state.revision < end.revision ? readLog(store, state) : []) {
    take(entry, (event) => tracker.follow(event, entry.batch.timeMs));
    if (entry.batch.revision === end.revision) break;
  }
  const runs = [...tracker.ids].filter((id) => id !== application);
  const open = [...new Set([...tracker.open, ...(tracker.heldCalls.size > 0 ? [application] : [])])];
  const { lives, reruns } = tracker;
  const origins = [...tracker.origins].filter((id) => id !== "" && !tracker.ids.has(id));
  return {
    application,
    end,
    runs,
    lives,
    reruns: [...reruns],
    origins,
    open,
    fromRevision,
    lastAtMs,
    batches,
    earlier,
  };
}

/** Follows one application's events through the log, without the cost of the whole state. */
class Tracker {
  readonly ids: Set<string>;
  readonly lives: RedactedLife[] = [];
  readonly reruns = new Set<string>();
  readonly origins = new Set<string>();
  readonly open = new Set<string>();
  readonly heldCalls = new Set<string>();
  readonly #containers = new Set<number>();
  readonly #application: string;

  constructor(application: string) {
    this.#application = application;
    this.ids = new Set([application]);
  }

  /** Gives whether the state has anything of it. */
  start({ applications, containers, tombstones, heldCalls, timeMs }: State): boolean {
    for (const { id, user, openedAtMs, settings } of applications.values())
      this.#opened({ application: id, user, openedAtMs }, settings);
    for (const { id, request } of containers) if (this.ids.has(request.application.id)) this.#containers.add(id);
    for (const { calls } of heldCalls.values()) for (const call of calls.values()) this.follow(call, timeMs);
    const isBuried = [...tombstones.keys()].some((key) => idOfTombstone(key) === this.#application);
    return isBuried || this.open.size + this.heldCalls.size > 0;
  }

  /** Takes the next event, and gives whether it is theirs. */
  follow(event: Event, timeMs: number): boolean {
    if (event.type === "ApplicationOpened")
      this.#opened({ application: event.application, user: event.user, openedAtMs: timeMs }, event.settings);
    else if (event.type === "CallReleased") this.heldCalls.delete(event.digest);
    if (!this.owns(event)) return false;
    if (event.type === "ContainersGranted") for (const { id } of event.containers) this.#containers.add(id);
    else if (event.type === "ContainerEnded") this.#containers.delete(event.container);
    else if (event.type === "ApplicationFinished") this.open.delete(event.application);
    else if (event.type === "CallHeld") this.heldCalls.add(event.digest);
    return true;
  }

  owns(event: Event): boolean {
    if ("application" in event) return this.ids.has(event.application);
    if (event.type === "RequestWaits") return this.ids.has(event.wait.application);
    if (event.type === "AccessRecorded") return this.ids.has(event.access.application ?? "");
    if (event.type === "CallHeld") return this.ids.has(event.key ?? "");
    return containersOf(event).some((id) => this.#containers.has(id));
  }

  #opened(life: RedactedLife, { runOf, rerunOf }: ApplicationSettings): void {
    const id = life.application;
    if (runOf === this.#application) this.ids.add(id);
    if (this.ids.has(id)) {
      this.open.add(id);
      this.lives.push(life);
      this.origins.add(runOf).add(rerunOf);
    } else if (this.ids.has(rerunOf) || this.reruns.has(rerunOf)) this.reruns.add(id);
  }
}

/** Of the events that have text, and name no application. */
function containersOf(event: Event): readonly number[] {
  if (event.type === "ContainersStopped") return event.containers;
  return event.type === "ContainerEnded" || event.type === "ContainerLaunched" ? [event.container] : [];
}
