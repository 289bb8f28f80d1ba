import { loadAlgorithms } from "../allocator/algorithms/plug-ins.js";
import { type AllocatorServiceOptions, startAllocator } from "../allocator/service.js";
import { defaultAllocatorSettings } from "../allocator/settings.js";
import { parseDuration } from "../platform/files/units.js";
import { openStore } from "../platform/store/open.js";
import { commaList, parsed } from "./flag-values.js";
import { connectFromFlags, type KafkaFlags } from "./kafka-flags.js";
import type { ServiceFlags } from "./service-flags.js";
import { runService } from "./service-process.js";

export interface AllocatorFlags {
  readonly localityDelay?: string;
  readonly algorithm?: string[];
}

export function runAllocator(
  flags: AllocatorFlags & ServiceFlags & KafkaFlags & { readonly store: string },
): Promise<never> {
  return runService("allocator", flags, async ({ log, metrics, defer }) => {
    const options = await allocatorOptions(flags);
    const store = await openStore(flags.store, { create: false });
    defer(() => store.close());
    const bus = await connectFromFlags(flags, log);
    defer(() => bus.close());
    return startAllocator({ ...options, bus, store, log, metrics });
  });
}

export async function allocatorOptions(
  flags: AllocatorFlags,
): Promise<Pick<AllocatorServiceOptions, "settings" | "algorithms">> {
  const localityDelayMs =
    parsed("--locality-delay", flags.localityDelay, parseDuration) ?? defaultAllocatorSettings.localityDelayMs;
  return { settings: { localityDelayMs }, algorithms: await loadAlgorithms(commaList(flags.algorithm)) };
}
