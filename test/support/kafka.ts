import { randomBytes } from "node:crypto";
import { inject } from "vitest";
import { createTopics } from "../../services/platform/bus/kafka/create-topics.js";

/** The run's one broker, which tests share and so must not stop. The first call starts it. */
export async function kafkaBrokers(): Promise<string[]> {
  const response = await fetch(inject("kafkaStarter"));
  const text = await response.text();
  if (!response.ok) throw new Error(`no Kafka to test with (KAFKA_BROKERS can name one): ${text}`);
  return text.split(",");
}

export function freshPrefix(): string {
  return `test-${randomBytes(6).toString("hex")}.`;
}

/** New topics on the shared broker, as options for `connectKafka`. `flags` says the same to a command. */
export async function freshKafka(partitions = {}) {
  const [brokers, prefix] = [await kafkaBrokers(), freshPrefix()];
  await createTopics({ brokers, prefix }, { partitions });
  return { brokers, prefix, flags: ["--brokers", brokers.join(","), "--topic-prefix", prefix] };
}
