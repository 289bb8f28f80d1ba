import { pino } from "pino";
import { Registry } from "prom-client";
import { InputError } from "../../core/errors.js";
import type { AdminCall } from "../../core/messages.generated.js";
import { Relay } from "../../master-protocol/relay.js";
import { connectKafka, type KafkaOptions } from "../../platform/bus/kafka/connect.js";
import { localUser } from "./local-user.js";

/** Resolves once the call is in the log. It takes an operator's Kafka user, and neither a gateway nor a token. */
export async function administerOnKafka(kafka: KafkaOptions, body: AdminCall["body"]): Promise<void> {
  const bus = await connectKafka(kafka);
  const relay = new Relay({ bus, log: pino({ level: "silent" }), metrics: new Registry(), proxy: null });
  try {
    const answer = await relay.admin(localUser(), body);
    if (answer.type === "Refused") throw new InputError(answer.message);
  } finally {
    await relay.close();
    await bus.close();
  }
}
