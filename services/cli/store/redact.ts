import { existsSync, readdirSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { InputError, present } from "../../core/errors.js";
import { codecs } from "../../platform/codec/codecs.js";
import { checkpointOf } from "../../platform/log/read.js";
import { checkRedactable, isRecorded, redactApplication } from "../../platform/log/redact.js";
import { redactionIn } from "../../platform/log/redaction.js";
import { planRedaction, type RedactionPlan } from "../../platform/log/redaction-plan.js";
import { parseStoreUrl, type StoreAddress } from "../../platform/store/address.js";
import type { Store } from "../../platform/store/store.js";
import { historyCachePath, openAudit } from "../audit/store-source.js";
import { example } from "../flags/options.js";
import { storeUrlOf, withStoreOrData } from "../flags/store.js";
import { oneLine } from "../terminal/output.js";
import { counted, withStore } from "./copy.js";
import { localUser } from "./local-user.js";

const rerunsNamed = 20;
/** An idle leader looks for a successor once a second. */
const leaderPatienceMs = 2_000;

export function declare(command: Command): void {
  withStoreOrData(command.argument("<application>", "its id; it must have ended"))
    .option("--yes", "do it; without this it only says what would be erased, and where copies remain")
    .addHelpText("after", "\nIt can run while the cluster does. If it is cut off, run it again.")
    .addHelpText("after", example("heddle redact train-7k2m --store postgres://heddle@db/heddle --yes"))
    .action((application: string, { yes }) => redact(application.trim(), storeUrlOf(command), yes === true));
}

async function redact(application: string, url: string, yes: boolean): Promise<void> {
  const address = parseStoreUrl(url);
  await withStore(url, { create: false }, async ({ store }) => {
    const plan = await planRedaction(store, application);
    checkRedactable(plan);
    const isPruned = (await checkpointOf(store)) > 0;
    console.log([...describe(plan, address), ...describeCopies(plan, address, isPruned)].map(oneLine).join("\n"));
    if (!yes) throw new InputError("nothing was changed. Add --yes to go on; it cannot be undone");
    await redactApplication(store, plan, localUser());
    await eraseLocalHistory(store, address);
    if (!(await leaderReturns(store)))
      console.log("No committer has taken the lead yet. Nodes keep its logs until one does.");
    console.log(
      "Redacted. Gateways and nodes erase their copies within seconds, and those that are away when they are back.",
    );
  });
}

/** A call that reaches the fenced committer of `heddle dev` has to be repeated, so the next command should not come sooner. */
async function leaderReturns(store: Store): Promise<boolean> {
  const deadlineMs = performance.now() + leaderPatienceMs;
  do {
    const { bytes } = present(await store.head(), "the log's head");
    if (redactionIn(codecs.Batch.reader(await store.schemas()).decode(bytes)) === null) return true;
    await sleep(50);
  } while (performance.now() < deadlineMs);
  return false;
}

function describe(plan: RedactionPlan, { name }: StoreAddress): string[] {
  const { application, runs, batches } = plan;
  if (isRecorded(plan)) return [`${application} is redacted already. This finishes whatever was cut off.`];
  const events = batches.reduce((sum, { positions }) => sum + positions.length, 0);
  const whose = runs.length === 0 ? application : `${application} and its ${counted(runs.length, "run", "runs")}`;
  return [
    `This erases the commands, variables, folders, addresses and messages of ${whose}:`,
    `  ${counted(events, "event", "events")} in ${counted(batches.length, "batch", "batches")} of ${name}, its snapshots, and the gateways' history files.`,
    "  It also deletes what it printed and the outputs that it left, on every node and gateway. Fetch first what you need.",
    "  The id, name, tags, user, sizes, times and outcome stay, so usage does not change.",
  ];
}

const leftInStore: Record<StoreAddress["kind"], string[]> = {
  sqlite: [],
  postgres: [
    "  PostgreSQL's WAL: until the server uses those files again, and in WAL archives for as long as you keep them.",
  ],
  esdb: ["  EventStoreDB's chunks: until you run a scavenge on each of its nodes, once the present chunk is full."],
};

function describeCopies(
  { reruns, origins, lastAtMs }: RedactionPlan,
  { kind }: StoreAddress,
  isPruned: boolean,
): string[] {
  const since = lastAtMs === null ? "its end" : new Date(lastAtMs).toISOString();
  const named = reruns.slice(0, rerunsNamed).join(", ") + (reruns.length > rerunsNamed ? ", and more" : "");
  return [
    "Copies remain in:",
    ...origins.map((id) => `  ${id}, of which it is a copy, until you redact that too.`),
    ...(reruns.length > 0 ? [`  The jobs that ran it again, until you redact them too: ${named}.`] : []),
    `  Kafka, if the cluster has it: with the retention that init sets, for 7 to 14 days after ${since}.`,
    "  Backups: each until the next `heddle backup` to it. The database's own, and exports, until you delete them.",
    isPruned
      ? "  Archives, and backups begun before the last prune: anything of it that was pruned, until you delete those files."
      : "  Archives: none, as this store has not been pruned.",
    ...leftInStore[kind],
    "  A node or a gateway that is away: until it is back, and a committer runs.",
    "  The history caches of others who read the store itself: until their next audit command.",
    ...(isPruned
      ? ["  The logs and outputs of anything of it that ended before the last prune: until they expire."]
      : []),
    "  Its upload, which other jobs may share: until that expires. What it wrote outside its work folder.",
    "So change any password that it held.",
  ];
}

/** This account's caches of the store, and the history file of the `heddle dev` whose store it is, which may not be running. */
async function eraseLocalHistory(store: Store, address: StoreAddress): Promise<void> {
  const cache = historyCachePath(address.name);
  for (const name of existsSync(dirname(cache)) ? readdirSync(dirname(cache)) : []) {
    if (name.startsWith(basename(cache, ".db"))) rmSync(join(dirname(cache), name), { force: true });
  }
  if (address.kind !== "sqlite" || basename(address.path) !== "log.db") return;
  const path = join(dirname(address.path), "history.db");
  if (!existsSync(path)) return;
  const audit = await openAudit({ store, path });
  await audit.update().finally(() => audit.close());
}
