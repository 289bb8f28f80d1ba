import type { Command } from "commander";
import { present } from "../../core/errors.js";
import type { InputOffset, InputTopic } from "../../core/messages.generated.js";
import { appendAsOperator } from "../../platform/log/generation.js";
import { replayState } from "../../platform/log/snapshots.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { example } from "../flags/options.js";
import { withStoreFlag } from "../flags/service.js";
import { withStore } from "./copy.js";
import { localUser } from "./local-user.js";

export function declare(command: Command): void {
  addKafkaFlags(withStoreFlag(command))
    .addHelpText("after", example("heddle adopt-topics --brokers kafka:9092 --store postgres://db/heddle"))
    .action(adoptTopics);
}

/**
 * In the topics that the log knows, reading goes on at the oldest message that it does not cover. In any others it
 * starts at their end, because what they hold may have been decided before.
 */
async function adoptTopics(flags: KafkaFlags & { readonly store: string }): Promise<void> {
  await withStore(flags.store, { create: false }, async ({ store }) => {
    const bus = await connectFromFlags(flags);
    const [identity, ranges] = await Promise.all([bus.identity(), bus.inputOffsets()]).finally(() => bus.close());
    const state = await replayState(store);
    const sameTopics = (state.bus ?? identity) === identity;
    const offsets: InputOffset[] = [];
    const changes = sameTopics ? [] : ["These are not the topics that the log was written from."];
    for (const { topic, partition, start, end } of ranges) {
      const logged = state.offsets.get(`${topic}/${partition}`) ?? start;
      const next = sameTopics ? Math.min(Math.max(logged, start), end) : end;
      offsets.push({ topic: topic as InputTopic, partition, next, team: null });
      const skipped = sameTopics ? next - logged : end - start;
      if (skipped > 0) changes.push(`${topic}/${partition}: ${skipped} messages will never be decided`);
      if (skipped < 0) changes.push(`${topic}/${partition}: Kafka has lost ${-skipped} messages that the log covers`);
    }
    if (changes.length === 0) {
      console.log("The log already matches these topics. Nothing was changed.");
      return;
    }
    const events = [
      { type: "InputsAdopted", author: localUser(), bus: present(identity, "Kafka's identity") } as const,
    ];
    await appendAsOperator(store, state, { epoch: state.epoch + 1, timeMs: Date.now(), offsets, events });
    console.log(
      [...changes, "Adopted. Start the committers again; clients repeat the calls that were not answered."].join("\n"),
    );
  });
}
