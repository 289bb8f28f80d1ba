import { randomUUID } from "node:crypto";
import { InputError, present } from "../../core/errors.js";
import { logFormat } from "../../core/evolve/evolve.js";
import type { Batch, Event } from "../../core/messages.generated.js";
import { lifeKey, redactedIds } from "../../core/redaction.js";
import { BatchWriter, batchSchema, hashBatch } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import type { Store } from "../store/store.js";
import { batchAt, checkpointOf, LogReader } from "./read.js";
import { erase, type Redaction, redactionIn, rewriteBatches } from "./redaction.js";
import { planRedaction, type RedactionPlan } from "./redaction-plan.js";

/** These keep a batch well within what the bus and each store take. */
const batchBytes = 256 * 1024;
const runsPerEvent = 500;
/** Of appending before a busy committer does. */
const mostTries = 10_000;

export function checkRedactable({ application, fromRevision, open }: RedactionPlan): void {
  if (fromRevision === null) {
    throw new InputError(
      `the store has nothing of ${application}: check the id. What has been pruned is in the archive`,
    );
  }
  const [first] = open;
  if (first === undefined) return;
  throw new InputError(`${first} has not ended, and still needs its command. End it first: heddle kill ${first}`);
}

/** Whether the log says already that all of it is redacted. The erasing may still have been cut off. */
export function isRecorded({ application, runs, lives, batches, earlier }: RedactionPlan): boolean {
  const events = earlier.flatMap(({ applications }) => applications);
  const recorded = new Set(events.flatMap((event) => [...redactedIds(event), ...event.lives.map(lifeKey)]));
  return batches.length === 0 && [application, ...runs, ...lives.map(lifeKey)].every((id) => recorded.has(id));
}

/** Logs what is to be erased, and then erases it. It can run beside the cluster, and be run again after it was cut off. */
export async function redactApplication(store: Store, planned: RedactionPlan, author: string): Promise<void> {
  const { application, earlier } = planned;
  // A prune that was cut off leaves batches that no plan reads.
  const checkpoint = await checkpointOf(store);
  if (checkpoint > 0) await store.deleteBefore(checkpoint);
  // A plan holds for the bytes that it was made from.
  const wasUnfinished = (await rewriteBatches(store, earlier)).changed;
  const plan = wasUnfinished ? await planRedaction(store, application) : planned;
  checkRedactable(plan);
  const resumed = earlier.filter(
    ({ applications }) => wasUnfinished || applications.some((event) => redactedIds(event).has(application)),
  );
  const recorded = isRecorded(plan) ? [] : await record(store, plan, author);
  const left = await erase(store, [...resumed, ...recorded]);
  if (left.some((revision) => plan.batches.some((event) => event.revision === revision))) {
    throw new Error("another redaction changed some of the same batches in the meantime: run this again");
  }
}

function* eventsOf(plan: RedactionPlan, author: string): Generator<Event> {
  const { application, runs, lives, fromRevision, batches } = plan;
  for (let first = 0; first === 0 || first < Math.max(runs.length, lives.length); first += runsPerEvent) {
    const some = { runs: runs.slice(first, first + runsPerEvent), lives: lives.slice(first, first + runsPerEvent) };
    yield { type: "ApplicationRedacted", application, author, ...some, fromRevision: fromRevision ?? 0 };
  }
  yield* batches;
}

async function record(store: Store, plan: RedactionPlan, author: string): Promise<Redaction[]> {
  await store.keepSchema(codecs.Batch.fingerprint, batchSchema);
  const ids = new Set([plan.application, ...plan.runs]);
  const log = new LogReader(store, plan.end);
  let last = codecs.Batch.reader(await store.schemas()).decode(
    present(await batchAt(store, plan.end.revision), "a batch").bytes,
  );
  const append = async (events: readonly Event[]): Promise<Redaction> => {
    for (let tries = 0; tries < mostTries; tries++) {
      for await (const { batch } of log.readOn()) {
        last = batch;
        // It would lose its command in the snapshots, while it still needs it.
        const opened = batch.events.find((event) => event.type === "ApplicationOpened" && ids.has(event.application));
        if (opened)
          throw new InputError(`${plan.application} has just been submitted again: run this once that has ended`);
      }
      const redaction = await appendAfter(store, last, log.chain.hash, events);
      if (redaction !== null) return redaction;
    }
    throw new Error("the committer appends too fast for this to get a turn: run it nearer to the store, or later");
  };

  const redactions: Redaction[] = [];
  let events: Event[] = [];
  let measure = new BatchWriter();
  for (const event of eventsOf(plan, author)) {
    if (measure.byteLength >= batchBytes) {
      redactions.push(await append(events));
      [events, measure] = [[], new BatchWriter()];
    }
    events.push(event);
    measure.add(event);
  }
  return [...redactions, await append(events)];
}

/**
 * Appends as a new leader would, in an epoch of its own. That fences a committer that runs, which then takes the lead
 * again and sends what it had not yet published. So this needs no bus, and no cluster. Null if
 * the committer was first.
 */
async function appendAfter(
  store: Store,
  last: Batch,
  previousHash: Buffer,
  events: readonly Event[],
): Promise<Redaction | null> {
  const { clockMs, published } = last;
  const revision = last.revision + 1;
  const header = { revision, epoch: last.epoch + 1, timeMs: Date.now(), clockMs, published, previousHash };
  const batch = { ...header, format: logFormat, offsets: [], events };
  const bytes = codecs.Batch.encode(batch);
  const outcome = await store.append({ revision, id: randomUUID(), hash: hashBatch(bytes), bytes });
  return outcome === "appended" ? redactionIn(batch) : null;
}
