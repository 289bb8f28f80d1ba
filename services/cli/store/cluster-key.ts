import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chmodSync, chownSync, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { createKey } from "../../auth/key-file.js";
import { formatDuration } from "../../formats/units.js";
import { connectKafka, type KafkaOptions } from "../../platform/bus/kafka/connect.js";
import { codecs } from "../../platform/codec/codecs.js";
import { administerOnKafka } from "./admin-call.js";
import { localUser } from "./local-user.js";

/** The account under which the systemd units run a gateway. */
const serviceAccount = "heddle";

interface KeyChoices {
  /** With a number, the key replaces the cluster's present one. */
  readonly overlapMs: number | null;
  readonly isNewCluster: boolean;
}

/** Makes the key file if there is none, sends its public half to the log, and says what was done. */
export async function prepareKey(path: string, kafka: KafkaOptions, choices: KeyChoices): Promise<string> {
  const { overlapMs, isNewCluster } = choices;
  const [isNewKey, isNewFolder] = [!existsSync(path), !existsSync(dirname(path))];
  const body = { type: "TrustKey", key: (await createKey(path)).publicKey, overlapMs } as const;
  const outcome = isNewKey ? `created${giveToServiceAccount(path, isNewFolder)}` : "kept";
  if (overlapMs !== null) {
    await administerOnKafka(kafka, body);
    const when = overlapMs === 0 ? "now" : `in ${formatDuration(overlapMs)}`;
    return `${path} (${outcome}; the earlier key is retired ${when}, so restart the gateways with this one)`;
  }
  if (isNewCluster || isNewKey) {
    // No committer need run yet, so no answer is waited for.
    const value = codecs.AdminCall.encode({ id: randomUUID(), author: localUser(), body, sentAtMs: Date.now() });
    const bus = await connectKafka(kafka);
    await bus.send([{ topic: "admin", key: null, value }]).finally(() => bus.close());
  }
  return `${path} (${outcome}; gateways need a copy)`;
}

/** Only if root made the key, and the account exists. The folder stays root's, since root reads settings there. */
function giveToServiceAccount(path: string, isNewFolder: boolean): string {
  if (process.getuid?.() !== 0) return "";
  const { status, stdout } = spawnSync("id", ["-u", serviceAccount], { encoding: "utf8" });
  if (status !== 0) return "";
  const [folder, uid] = [dirname(path), Number(stdout)];
  chownSync(path, uid, -1);
  if (isNewFolder) chmodSync(folder, 0o755);
  const { uid: owner, mode } = statSync(folder);
  const hint = owner === uid || (mode & 0o001) !== 0 ? "" : `, which needs the right to enter ${folder}`;
  return ` for the account ${serviceAccount}${hint}`;
}
