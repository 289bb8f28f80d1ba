import { hostname } from "node:os";
import type { Command } from "commander";
import { startCommitter } from "../../committer/committer.js";
import { type CommitterSettings, defaultCommitterSettings, probeIntervalMs } from "../../committer/settings.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { parseDuration } from "../../formats/units.js";
import { CallSchemas } from "../../platform/codec/call-schemas.js";
import { startSnapshots } from "../../platform/log/snapshot-writer.js";
import { withStoreProbe } from "../../platform/store/health.js";
import { openStore } from "../../platform/store/open.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { example, flag, wholeNumber } from "../flags/options.js";
import { addRegistryFlag, type RegistryFlags, registryFromFlags } from "../flags/registry.js";
import { type ServiceFlags, withServiceFlags, withStoreFlag } from "../flags/service.js";
import { parsed } from "../flags/values.js";
import { type RetentionFlags, retentionOf, startRetention, withRetentionFlags } from "./retention.js";
import { runService } from "./service-process.js";

export interface CommitterFlags extends RetentionFlags {
  readonly nodeTimeout?: string;
  readonly preemptionWarning?: string;
  readonly localGrantCap?: number;
  readonly policyLifetime?: string;
}

export function declare(command: Command): void {
  withStoreFlag(command).addOption(
    flag("--name <name>", "what the log calls it (default: the host name and process id)"),
  );
  withServiceFlags(addRegistryFlag(addKafkaFlags(withCommitterFlags(command))))
    .addHelpText("after", example("heddle committer --brokers kafka:9092 --store postgres://db/heddle"))
    .action(runCommitter);
}

export function withCommitterFlags(command: Command): Command {
  return withRetentionFlags(command)
    .addOption(flag("--node-timeout <time>", "a node is lost after this much silence (default: 30s)"))
    .addOption(flag("--preemption-warning <time>", "how long a warned container may stay (default: 15s)"))
    .addOption(
      flag(
        "--local-grant-cap <count>",
        "the most opportunistic containers that proxies grant one application (default: 1000)",
      ).argParser(wholeNumber(0, 1_000_000)),
    )
    .addOption(
      flag("--policy-lifetime <time>", "how long proxies go on granting without the committer (default: 10m)"),
    );
}

function runCommitter(
  flags: CommitterFlags &
    ServiceFlags &
    KafkaFlags &
    RegistryFlags & { readonly store: string; readonly name?: string },
): Promise<never> {
  return runService("committer", flags, async ({ log, metrics, defer }) => {
    const settings = committerSettings(flags);
    const retention = retentionOf(flags);
    const name = (flags.name || `${hostname()}:${process.pid}`).slice(0, limits.nameLength);
    const registry = registryFromFlags(flags);
    const callSchemas = registry && new CallSchemas({ registry, prefix: flags.topicPrefix, log });
    defer(() => callSchemas?.close());
    // A mistyped store must not become a second, empty history.
    const store = await openStore(flags.store, { create: false });
    defer(() => store.close());
    const bus = await connectFromFlags(flags, { log, role: "committer" });
    defer(() => bus.close());
    const snapshots = startSnapshots({ store, storeUrl: flags.store, log });
    defer(() => snapshots.stop());
    const committer = await startCommitter({ bus, store, name, settings, callSchemas, log, metrics });
    defer(startRetention(retention, { storeUrl: flags.store, leading: () => committer.leading(), log, metrics }));
    return withStoreProbe(committer, store);
  });
}

export function committerSettings(flags: CommitterFlags & Pick<KafkaFlags, "sessionTimeoutMs">): CommitterSettings {
  const defaults = defaultCommitterSettings;
  const nodeTimeoutMs = parsed("--node-timeout", flags.nodeTimeout, parseDuration) ?? defaults.nodeTimeoutMs;
  if (nodeTimeoutMs < 2 * probeIntervalMs) throw new InputError("--node-timeout: it must be at least 2s");
  return {
    nodeTimeoutMs,
    preemptionWarningMs:
      parsed("--preemption-warning", flags.preemptionWarning, parseDuration) ?? defaults.preemptionWarningMs,
    localGrantCap: flags.localGrantCap ?? defaults.localGrantCap,
    policyValidForMs: parsed("--policy-lifetime", flags.policyLifetime, parseDuration) ?? defaults.policyValidForMs,
    sessionMs: flags.sessionTimeoutMs ?? defaults.sessionMs,
  };
}
