import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import type { InputOffset, InputTopic } from "../../core/messages.generated.js";
import { replacedInputTopics } from "../../platform/bus/kafka/identity.js";
import { appendAsOperator } from "../../platform/log/generation.js";
import { replayState } from "../../platform/log/snapshots.js";
import { publishedRevision } from "../../platform/log/unpublished.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { example } from "../flags/options.js";
import { withStoreFlag } from "../flags/service.js";
import { counted, withStore } from "./copy.js";
import { localUser } from "./local-user.js";

interface AdoptFlags extends KafkaFlags {
  readonly store: string;
  readonly yes?: boolean;
}

export function declare(command: Command): void {
  addKafkaFlags(withStoreFlag(command))
    .option("--yes", "go on; without it, this only says what would be skipped")
    .addHelpText("after", example("heddle adopt-topics --brokers kafka:9092 --store postgres://db/heddle"))
    .action(adoptTopics);
}

/**
 * In a topic that the log knows, reading goes on at the oldest message that it does not cover. In one that has been
 * replaced it starts at the end, because that may be a copy of the old one.
 */
async function adoptTopics(flags: AdoptFlags): Promise<void> {
  await withStore(flags.store, { create: false }, async ({ store }) => {
    const bus = await connectFromFlags(flags);
    const [identity, ranges] = await Promise.all([bus.identity(), bus.inputOffsets()]).finally(() => bus.close());
    const state = await replayState(store);
    const replaced = replacedInputTopics(state.bus ?? identity, identity);
    const changes = replaced.map((topic) => {
      const held = ranges.reduce((sum, range) => sum + (range.topic === topic ? range.end - range.start : 0), 0);
      return describeReplacement(topic, held);
    });
    const offsets: InputOffset[] = [];
    for (const { topic, partition, start, end } of ranges) {
      const logged = replaced.includes(topic) ? end : (state.offsets.get(`${topic}/${partition}`) ?? start);
      const next = Math.min(Math.max(logged, start), end);
      offsets.push({ topic: topic as InputTopic, partition, next, team: null });
      if (next !== logged) changes.push(`${topic}/${partition}: ${describeJump(next - logged)}`);
    }
    if (changes.length === 0) {
      console.log("The log already matches these topics. Nothing was changed.");
      return;
    }
    console.log([...changes, "All other messages that are not yet decided will be read."].join("\n"));
    if (!flags.yes) throw new InputError("nothing was changed. Add --yes to go on");
    await appendAsOperator(store, state, {
      epoch: state.epoch + 1,
      timeMs: Date.now(),
      published: await publishedRevision(store),
      offsets,
      events: [{ type: "InputsAdopted", author: localUser(), bus: identity }],
    });
    console.log("Adopted. Start the committers again; clients repeat the calls that were not answered.");
  });
}

function describeReplacement(topic: string, held: number): string {
  const skipped = `The new one is read from its end, past ${counted(held, "message", "messages")} that the log may or may not have decided.`;
  return `${topic} has been replaced. What was still unread in the old topic is lost. ${held === 0 ? "The new one is empty." : skipped}`;
}

function describeJump(distance: number): string {
  const messages = counted(Math.abs(distance), "message", "messages");
  return distance > 0
    ? `${messages} expired that the log does not cover. Any call among them is lost; the rest were keep-alives and markers.`
    : `Kafka has lost ${messages} that the log has already decided, and any that were unread after them.`;
}
