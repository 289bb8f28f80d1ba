import type { State } from "../../core/model/state.js";
import { applyBatch } from "../../core/replay.js";
import type { Bus } from "../../platform/bus/bus.js";
import type { LogPosition } from "../../platform/log/chain.js";
import { PublishedLog, type Reach } from "../../platform/log/published-log.js";
import { findUnloggedOutput } from "../../platform/log/unlogged-output.js";
import type { Store } from "../../platform/store/store.js";
import { counted } from "./copy.js";

const applicationsNamed = 20;

export interface RestorePlan {
  readonly backupEnd: LogPosition & { readonly timeMs: number };
  /** Null without Kafka. */
  readonly published: PublishedLog | null;
  /** After the backup and the batches that Kafka adds to it. */
  readonly state: State;
  /** Why the log may be behind what nodes and masters have seen, which takes a new generation. Null if it is not. */
  readonly loss: string | null;
  /** Whether Kafka shows that the cluster logged anything that the backup lacks. */
  readonly isKnownBehind: boolean;
}

/** `state` is that of the backup's last batch, and is rolled forward in place. */
export async function planRestore(backup: Store, state: State, bus: Bus | null): Promise<RestorePlan> {
  const backupEnd = { revision: state.revision, hash: state.hash, timeMs: state.timeMs };
  if (bus === null) {
    const hint = state.bus === null ? "" : " Give --brokers, and Kafka's events topic can bring it back.";
    const loss = `Whatever was logged after that is lost.${hint}`;
    return { backupEnd, published: null, state, loss, isKnownBehind: false };
  }
  const { published, reach } = await PublishedLog.read(bus, backup, state);
  await published.forEachAfter(backupEnd, ({ batch, hash }) => applyBatch(state, batch, hash));
  const loss = await describeLoss(bus, reach, state);
  const isKnownBehind = reach.type !== "empty" && (loss !== null || state.revision > backupEnd.revision);
  return { backupEnd, published, state, loss, isKnownBehind };
}

async function describeLoss(bus: Bus, reach: Reach, state: State): Promise<string | null> {
  switch (reach.type) {
    case "complete": {
      const recipient = await findUnloggedOutput(bus, state);
      return recipient && `The last batch is lost: ${recipient} was sent a decision that did not reach events.`;
    }
    case "gap": {
      const lost = counted(reach.revision - state.revision, "batch is", "batches are");
      return `Kafka lacks revision ${state.revision + 1}. The cluster had come to revision ${reach.revision}: ${lost} lost.`;
    }
    case "empty":
      return "The events topic is empty, so whatever was logged after that is lost.";
    case "diverged":
      return (
        "The events topic ends in another history, which is lost. Either the cluster was restored to an earlier point " +
        "after this backup, or these are another cluster's topics: check --from, --brokers and --topic-prefix."
      );
    case "laterVersion":
      return "A later version of Heddle wrote what follows in the events topic. Restore with that version, or it is lost.";
  }
}

export function describePlan({ backupEnd, state, loss }: RestorePlan): string {
  const endOf = ({ revision, timeMs }: RestorePlan["backupEnd"]): string =>
    `revision ${revision}, written at ${new Date(timeMs).toISOString()}`;
  const added = state.revision - backupEnd.revision;
  return [
    `The backup ends at ${endOf(backupEnd)}.`,
    ...(added > 0 ? [`Kafka adds ${counted(added, "batch", "batches")}, up to ${endOf(state)}.`] : []),
    ...(loss === null
      ? ["That is all that the cluster published. Nothing is lost, and running work goes on."]
      : [loss, ...describeGeneration(state)]),
  ].join("\n");
}

function describeGeneration(state: State): string[] {
  const masters = [...state.applications.values()].filter(
    ({ kind, stopping }) => kind.type !== "job" && stopping === null,
  );
  const names = masters.slice(0, applicationsNamed).map(({ id, user }) => `    ${id} (${user})`);
  if (masters.length > names.length) names.push(`    and ${masters.length - names.length} more`);
  return [
    "So the restore starts a new generation:",
    `  Every container ends. The log has ${counted(state.containers.size, "live container", "live containers")}.`,
    `  Jobs ask for theirs again. Work that was submitted or finished after revision ${state.revision} may run a second time.`,
    `  ${counted(masters.length, "application with a master fails", "applications with masters fail")}.`,
    ...names,
  ];
}
