import type { Command } from "commander";
import { loadAlgorithms } from "../../allocator/algorithms/plug-ins.js";
import { type AllocatorServiceOptions, startAllocator } from "../../allocator/service.js";
import { defaultAllocatorSettings } from "../../allocator/settings.js";
import { parseDuration } from "../../formats/units.js";
import { withStoreProbe } from "../../platform/store/health.js";
import { openStore } from "../../platform/store/open.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { example, flag, repeated } from "../flags/options.js";
import { type ServiceFlags, withServiceFlags, withStoreFlag } from "../flags/service.js";
import { commaList, parsed } from "../flags/values.js";
import { runService } from "./service-process.js";

export interface AllocatorFlags {
  readonly localityDelay?: string;
  readonly algorithm?: string[];
}

export function declare(command: Command): void {
  withStoreFlag(command);
  withServiceFlags(addKafkaFlags(withAllocatorFlags(command)))
    .addHelpText("after", example("heddle allocator --brokers kafka:9092 --store postgres://db/heddle"))
    .action(runAllocator);
}

export function withAllocatorFlags(command: Command): Command {
  return command
    .addOption(flag("--locality-delay <time>", "how long a request waits at each step of `prefer` (default: 3s)"))
    .addOption(
      flag("--algorithm <file>", "load a placement algorithm from this module; can be repeated").argParser(repeated),
    );
}

function runAllocator(flags: AllocatorFlags & ServiceFlags & KafkaFlags & { readonly store: string }): Promise<never> {
  return runService("allocator", flags, async ({ log, metrics, defer }) => {
    const options = await allocatorOptions(flags);
    const store = await openStore(flags.store, { create: false });
    defer(() => store.close());
    const bus = await connectFromFlags(flags, { log, role: "allocator" });
    defer(() => bus.close());
    return withStoreProbe(await startAllocator({ ...options, bus, store, log, metrics }), store);
  });
}

export async function allocatorOptions(
  flags: AllocatorFlags,
): Promise<Pick<AllocatorServiceOptions, "settings" | "algorithms">> {
  const localityDelayMs =
    parsed("--locality-delay", flags.localityDelay, parseDuration) ?? defaultAllocatorSettings.localityDelayMs;
  return {
    settings: { ...defaultAllocatorSettings, localityDelayMs },
    algorithms: await loadAlgorithms(commaList(flags.algorithm)),
  };
}
