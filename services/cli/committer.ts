import { hostname } from "node:os";
import { startCommitter } from "../committer/committer.js";
import { type CommitterSettings, defaultCommitterSettings, probeIntervalMs } from "../committer/settings.js";
import { InputError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import { parseDuration } from "../platform/files/units.js";
import { startSnapshots } from "../platform/log/snapshot-writer.js";
import { openStore } from "../platform/store/open.js";
import { parsed } from "./flag-values.js";
import { connectFromFlags, type KafkaFlags } from "./kafka-flags.js";
import type { ServiceFlags } from "./service-flags.js";
import { runService } from "./service-process.js";

export interface CommitterFlags {
  readonly nodeTimeout?: string;
  readonly preemptionWarning?: string;
  readonly localGrantCap?: number;
  readonly policyLifetime?: string;
}

export function runCommitter(
  flags: CommitterFlags & ServiceFlags & KafkaFlags & { readonly store: string; readonly name?: string },
): Promise<never> {
  return runService("committer", flags, async ({ log, metrics, defer }) => {
    const settings = committerSettings(flags);
    const name = (flags.name || `${hostname()}:${process.pid}`).slice(0, limits.nameLength);
    // A mistyped store must not become a second, empty history.
    const store = await openStore(flags.store, { create: false });
    defer(() => store.close());
    const bus = await connectFromFlags(flags, log);
    defer(() => bus.close());
    const snapshots = startSnapshots({ store, storeUrl: flags.store, log });
    defer(() => snapshots.stop());
    return startCommitter({ bus, store, name, settings, log, metrics });
  });
}

export function committerSettings(flags: CommitterFlags): CommitterSettings {
  const defaults = defaultCommitterSettings;
  const nodeTimeoutMs = parsed("--node-timeout", flags.nodeTimeout, parseDuration) ?? defaults.nodeTimeoutMs;
  if (nodeTimeoutMs < 2 * probeIntervalMs) throw new InputError("--node-timeout: it must be at least 2s");
  return {
    nodeTimeoutMs,
    preemptionWarningMs:
      parsed("--preemption-warning", flags.preemptionWarning, parseDuration) ?? defaults.preemptionWarningMs,
    localGrantCap: flags.localGrantCap ?? defaults.localGrantCap,
    policyValidForMs: parsed("--policy-lifetime", flags.policyLifetime, parseDuration) ?? defaults.policyValidForMs,
  };
}
