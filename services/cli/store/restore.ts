import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import type { State } from "../../core/model/state.js";
import { codecs } from "../../platform/codec/codecs.js";
import { compareLogs } from "../../platform/log/copy.js";
import { startGeneration } from "../../platform/log/generation.js";
import { lastPublished, type Progress } from "../../platform/log/last-published.js";
import { readLog } from "../../platform/log/read.js";
import { replayState } from "../../platform/log/snapshots.js";
import type { Store } from "../../platform/store/store.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { flag } from "../flags/options.js";
import { copyWithProgress, counted, type NamedStore, withStore } from "./copy.js";
import { localUser } from "./local-user.js";

const applicationsNamed = 20;

interface RestoreFlags extends KafkaFlags {
  readonly from: string;
  readonly store: string;
  readonly yes?: boolean;
  readonly complete?: boolean;
}

const restoreHelp = `
Stop the committers, allocators and gateways first. Without --yes or --complete it only says what would be lost.

Examples:
  heddle restore --from sqlite:/backups/heddle.db --store postgres://heddle@db/heddle --brokers kafka:9092
  heddle restore --from sqlite:heddle.db --store esdb://db:2113 --complete`;

export function declare(command: Command): void {
  command
    .addOption(flag("--from <url>", "the backup: sqlite:PATH, postgres://… or esdb://…").makeOptionMandatory())
    .addOption(
      flag("--store <url>", "the cluster's store: a new one, or one with less of the log").makeOptionMandatory(),
    )
    .option("--yes", "accept the losses, and start a new generation")
    .option("--complete", "the backup lacks no batch, so this is a move and running work goes on")
    .addHelpText("after", restoreHelp)
    .action(restore);
  addKafkaFlags(command);
}

async function restore(flags: RestoreFlags): Promise<void> {
  await withStore(flags.from, { create: false }, async (source) => {
    const state = await replayState(source.store);
    if (state.revision === 0) throw new InputError(`the log in ${source.name} is empty: there is nothing to restore`);
    const cluster = flags.brokers ? await askCluster(flags, source.store) : null;
    if (!flags.complete) {
      console.log(describeLosses(state, cluster, Boolean(flags.brokers)));
      if (!flags.yes)
        throw new InputError("nothing was changed. Add --yes to go on, or --complete if no batch is lost");
    } else if (cluster !== null && (cluster.revision > state.revision || cluster.epoch > state.epoch)) {
      throw new InputError(
        `the backup is not complete: it ends at revision ${state.revision} of epoch ${state.epoch}, ` +
          `and the cluster had come to revision ${cluster.revision} of epoch ${cluster.epoch}`,
      );
    }
    await withStore(flags.store, {}, async (target) => {
      if (flags.complete) await move(source, target, state);
      else await renew(source, target, state, cluster?.epoch ?? 0);
    });
  });
}

async function move(source: NamedStore, target: NamedStore, state: State): Promise<void> {
  await copyWithProgress(source, target, await compareLogs(source.store, target.store));
  // The old store does not fence the new one, so a committer that still writes to it would split the history.
  if ((await source.store.head())?.revision !== state.revision) {
    throw new Error(`${source.name} grew during the move: stop its committers, and run this again`);
  }
  console.log("Start the services with this store, and none with the old one.");
}

async function renew(source: NamedStore, target: NamedStore, state: State, knownEpoch: number): Promise<void> {
  const comparison = { ...(await compareLogs(source.store, target.store)), sourceEnd: state };
  if (comparison.standing === "ahead" && (await endsInNewGeneration(target.store, state))) {
    console.log(`${target.name} is already restored from this backup.`);
    return;
  }
  await copyWithProgress(source, target, comparison);
  await startGeneration(target.store, state, { author: localUser(), timeMs: Date.now(), knownEpoch });
  console.log(`A new generation starts at revision ${state.revision + 1}. Start the services with this store.`);
}

async function endsInNewGeneration(store: Store, state: State): Promise<boolean> {
  if ((await store.head())?.revision !== state.revision + 1) return false;
  for await (const { batch } of readLog(store, state)) return batch.events[0]?.type === "GenerationStarted";
  return false;
}

async function askCluster(flags: KafkaFlags, store: Store): Promise<Progress | null> {
  const bus = await connectFromFlags(flags);
  try {
    const range = await bus.offsetRange({ topic: "events", partition: 0 });
    return await lastPublished(bus, range, codecs.Batch.reader(await store.schemas()));
  } finally {
    await bus.close();
  }
}

function describeLosses(state: State, cluster: Progress | null, asked: boolean): string {
  const masters = [...state.applications.values()].filter(
    ({ kind, stopping }) => kind.type !== "job" && stopping === null,
  );
  const names = masters.slice(0, applicationsNamed).map(({ id, user }) => `    ${id} (${user})`);
  if (masters.length > names.length) names.push(`    and ${masters.length - names.length} more`);
  return [
    `The backup ends at revision ${state.revision}, written at ${new Date(state.timeMs).toISOString()}.`,
    describeDistance(state, cluster, asked),
    "A restore starts a new generation:",
    `  Every container ends. The backup has ${counted(state.containers.size, "live container", "live containers")}.`,
    "  Jobs ask for theirs again. Work that was submitted or finished after the backup may run a second time.",
    `  ${counted(masters.length, "application with a master fails", "applications with masters fail")}.`,
    ...names,
  ].join("\n");
}

function describeDistance(state: State, cluster: Progress | null, asked: boolean): string {
  if (cluster === null) {
    const why = asked ? "The events topic does not show" : "With --brokers this would also say";
    return `Whatever was logged after that is lost. ${why} how far the cluster had come.`;
  }
  const lost = cluster.revision - state.revision;
  if (lost > 0)
    return `The cluster had come to revision ${cluster.revision}: ${counted(lost, "batch is", "batches are")} lost.`;
  return `The cluster last published revision ${cluster.revision}, of epoch ${cluster.epoch}; the backup ends in epoch ${state.epoch}.`;
}
