import { setTimeout } from "node:timers/promises";
import type { Command } from "commander";
import { probeIntervalMs } from "../../committer/settings.js";
import { InputError, present } from "../../core/errors.js";
import type { State } from "../../core/model/state.js";
import type { Bus } from "../../platform/bus/bus.js";
import { compareLogs } from "../../platform/log/copy.js";
import { startGeneration } from "../../platform/log/generation.js";
import { eventsPartition } from "../../platform/log/published-log.js";
import { checkpointOf, holdsPosition, positionAt, readLog } from "../../platform/log/read.js";
import { finishRedactions } from "../../platform/log/redaction.js";
import { replayState } from "../../platform/log/snapshots.js";
import type { Store } from "../../platform/store/store.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { flag } from "../flags/options.js";
import { copyWithProgress, type NamedStore, withStore } from "./copy.js";
import { localUser } from "./local-user.js";
import { describePlan, planRestore, type RestorePlan } from "./restore-plan.js";

/** A leader writes to `events` at each probe, so this much silence shows that there is none. */
const leaderSilenceMs = 2 * probeIntervalMs;

interface RestoreFlags extends KafkaFlags {
  readonly from: string;
  readonly store: string;
  readonly yes?: boolean;
  readonly complete?: boolean;
}

const restoreHelp = `
Stop the committers, allocators and gateways first. With --brokers, what the backup lacks is taken from Kafka.
Without --yes or --complete it only says what it would do.

Examples:
  heddle restore --from sqlite:/backups/heddle.db --store postgres://heddle@db/heddle --brokers kafka:9092
  heddle restore --from sqlite:heddle.db --store esdb://db:2113 --complete`;

export function declare(command: Command): void {
  command
    .addOption(flag("--from <url>", "the backup: sqlite:PATH, postgres://… or esdb://…").makeOptionMandatory())
    .addOption(
      flag("--store <url>", "the cluster's store: a new one, or one with less of the log").makeOptionMandatory(),
    )
    .option("--yes", "go on, and accept any losses")
    .option("--complete", "the backup lacks no batch, so this is a move and running work goes on")
    .addHelpText("after", restoreHelp)
    .action(restore);
  addKafkaFlags(command);
}

async function restore(flags: RestoreFlags): Promise<void> {
  await withStore(flags.from, { create: false }, async (source) => {
    const state = await replayState(source.store);
    if (state.revision === 0) throw new InputError(`the log in ${source.name} is empty: there is nothing to restore`);
    const bus = flags.brokers ? await connectFromFlags(flags) : null;
    try {
      if (bus !== null && (flags.yes || flags.complete)) await checkNoLeader(bus);
      const plan = await planRestore(source.store, state, bus);
      if (flags.complete) checkComplete(plan);
      else console.log(describePlan(plan));
      if (!flags.yes && !flags.complete) throw new InputError("nothing was changed. Add --yes to go on");
      await withStore(flags.store, {}, (target) => (flags.complete ? move : recover)(source, target, plan));
    } finally {
      await bus?.close();
    }
  });
}

/** The old store does not fence the new one, so a committer that still leads would split the history. */
async function checkNoLeader(bus: Bus): Promise<void> {
  const before = await bus.offsetRange(eventsPartition);
  await setTimeout(leaderSilenceMs);
  if ((await bus.offsetRange(eventsPartition)).end === before.end) return;
  throw new InputError("a committer is still running on these topics. Stop all committers, and run this again");
}

function checkComplete({ backupEnd, state, loss, isKnownBehind }: RestorePlan): void {
  if (!isKnownBehind) return;
  const added = state.revision > backupEnd.revision ? `, and Kafka has the log up to ${state.revision}` : "";
  const remedy = "Run this without --complete to see what a restore would do";
  throw new InputError(
    [`the backup is not complete: it ends at revision ${backupEnd.revision}${added}.`, loss ?? [], remedy]
      .flat()
      .join(" "),
  );
}

async function move(source: NamedStore, target: NamedStore, { backupEnd }: RestorePlan): Promise<void> {
  await copyWithProgress(source, target, await compareLogs(source.store, target.store));
  if ((await source.store.head())?.revision !== backupEnd.revision) {
    throw new Error(`${source.name} grew during the move: stop its committers, and run this again`);
  }
  console.log("Start the services with this store, and none with the old one.");
}

/** Copies the backup, rolls it forward, and starts a generation if one is needed. It goes on where a run was cut off. */
async function recover(source: NamedStore, target: NamedStore, plan: RestorePlan): Promise<void> {
  const { backupEnd, published, state, loss } = plan;
  if (await endsInNewGeneration(target.store, state)) {
    console.log(`${target.name} is already restored from this backup.`);
    return;
  }
  const comparison = { ...(await compareLogs(source.store, target.store)), sourceEnd: backupEnd };
  const isPastBackup = comparison.standing === "ahead" && published?.holds(comparison.targetEnd) === true;
  if (!isPastBackup) await copyWithProgress(source, target, comparison);
  await published?.appendTo(target.store, isPastBackup ? comparison.targetEnd : backupEnd);
  // Kafka has each batch as it was before any redaction. All the log is read, since a run that was cut off may have
  // added such batches to the backup itself.
  const start = await positionAt(target.store, await checkpointOf(target.store));
  await finishRedactions(target.store, present(start, "the start of the log"));
  if (loss === null) {
    console.log(`Restored up to revision ${state.revision}. Start the services with this store.`);
    return;
  }
  const knownEpoch = published?.highestEpoch ?? 0;
  await startGeneration(target.store, state, { author: localUser(), timeMs: Date.now(), knownEpoch });
  console.log(`A new generation starts at revision ${state.revision + 1}. Start the services with this store.`);
}

async function endsInNewGeneration(store: Store, state: State): Promise<boolean> {
  if ((await store.head())?.revision !== state.revision + 1 || !(await holdsPosition(store, state))) return false;
  for await (const { batch } of readLog(store, state)) return batch.events[0]?.type === "GenerationStarted";
  return false;
}
