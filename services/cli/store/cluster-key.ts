import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { createKey } from "../../auth/key-file.js";
import { formatDuration } from "../../formats/units.js";
import { connectKafka, type KafkaOptions } from "../../platform/bus/kafka/connect.js";
import { codecs } from "../../platform/codec/codecs.js";
import { administerOnKafka } from "./admin-call.js";
import { localUser } from "./local-user.js";

interface KeyChoices {
  /** With a number, the key replaces the cluster's present one. */
  readonly overlapMs: number | null;
  readonly isNewCluster: boolean;
}

/** Makes the key file if there is none, sends its public half to the log, and says what was done. */
export async function prepareKey(path: string, kafka: KafkaOptions, choices: KeyChoices): Promise<string> {
  const { overlapMs, isNewCluster } = choices;
  const outcome = existsSync(path) ? "kept" : "created";
  const body = { type: "TrustKey", key: (await createKey(path)).publicKey, overlapMs } as const;
  if (overlapMs !== null) {
    await administerOnKafka(kafka, body);
    const when = overlapMs === 0 ? "now" : `in ${formatDuration(overlapMs)}`;
    return `${path} (${outcome}; the earlier key is retired ${when}, so restart the gateways with this one)`;
  }
  if (isNewCluster || outcome === "created") {
    // No committer need run yet, so no answer is waited for.
    const value = codecs.AdminCall.encode({ id: randomUUID(), author: localUser(), body, sentAtMs: Date.now() });
    const bus = await connectKafka(kafka);
    await bus.send([{ topic: "admin", key: null, value }]).finally(() => bus.close());
  }
  return `${path} (${outcome}; gateways need a copy)`;
}
