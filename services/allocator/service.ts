import { randomInt, randomUUID } from "node:crypto";
import { Counter, Gauge } from "prom-client";
import type { Bus } from "../platform/bus/bus.js";
import { createLifetime } from "../platform/bus/lifetime.js";
import { codecs } from "../platform/codec/codecs.js";
import { followLog } from "../platform/log/follow.js";
import { replayState } from "../platform/log/snapshots.js";
import type { Service, Telemetry } from "../platform/service.js";
import type { Store } from "../platform/store/store.js";
import type { PlacementAlgorithm } from "./algorithm.js";
import { Allocator } from "./allocator.js";
import type { AllocatorSettings } from "./settings.js";

const longestTimerMs = 60_000;

export interface AllocatorServiceOptions extends Telemetry {
  readonly bus: Bus;
  readonly store: Store;
  readonly settings: AllocatorSettings;
  readonly algorithms: readonly PlacementAlgorithm[];
}

/** The I/O around an `Allocator`. The bus and the store stay the caller's to close. */
export async function startAllocator(options: AllocatorServiceOptions): Promise<Service> {
  const { bus, store, log, settings, algorithms } = options;
  const state = await replayState(store, { log });
  const name = randomUUID().slice(0, 8);
  const seed = randomInt(1, 2 ** 31);
  const allocator = new Allocator({
    state,
    name,
    seed,
    partitionCount: bus.partitionCount("requests"),
    settings,
    algorithms,
  });
  const measures = createMeasures(options);
  const lifetime = createLifetime();
  let running = false;
  let cancelWake = (): void => {};

  const step = (): void => {
    cancelWake();
    if (!running) return;
    try {
      const proposal = allocator.step(performance.now());
      if (proposal !== null) {
        measures.proposals.inc();
        const value = codecs.Proposal.encode(proposal);
        bus.send([{ topic: "proposals", key: null, value }]).catch((error) => running && lifetime.fail(error));
      }
      cancelWake = later(step, allocator.wakeAtMs - performance.now());
    } catch (error) {
      running = false;
      lifetime.fail(error);
    }
  };
  const follower = await followLog({
    store,
    bus,
    log,
    metrics: options.metrics,
    from: state,
    onBatch(batch, hash) {
      allocator.apply(batch, hash, performance.now());
      measures.revision.set(batch.revision);
      measures.lag.set((Date.now() - batch.timeMs) / 1000);
    },
    onAnnouncement(announcement) {
      allocator.announce(announcement, performance.now());
      measures.lag.set(0);
    },
    onCaughtUp: step,
  });
  running = true;
  const membership = await bus.share((partitions) => {
    log.info({ name, partitions }, "owns these partitions of requests");
    measures.partitions.set(partitions.length);
    allocator.own(partitions);
    step();
  });
  for (const { done } of [follower, membership]) done.catch(lifetime.fail);
  return {
    done: lifetime.done,
    ready: () => running,
    async stop() {
      running = false;
      cancelWake();
      await Promise.all([membership.close(), follower.close()]);
      lifetime.finish();
    },
  };
}

/** Returns what cancels it. */
function later(action: () => void, delayMs: number): () => void {
  if (delayMs === Infinity) return () => {};
  if (delayMs <= 0) {
    const immediate = setImmediate(action);
    return () => clearImmediate(immediate);
  }
  const timer = setTimeout(action, Math.min(Math.ceil(delayMs), longestTimerMs));
  return () => clearTimeout(timer);
}

function createMeasures({
  metrics,
}: Telemetry): Record<"revision" | "lag" | "partitions", Gauge> & { proposals: Counter } {
  const about = (name: string, help: string): { name: string; help: string; registers: [typeof metrics] } => ({
    name: `heddle_allocator_${name}`,
    help,
    registers: [metrics],
  });
  return {
    revision: new Gauge(about("revision", "The last batch that it has read.")),
    lag: new Gauge(about("lag_seconds", "How old that batch was when it was read.")),
    partitions: new Gauge(about("partitions", "How many partitions of requests it owns.")),
    proposals: new Counter(about("proposals_total", "Proposals sent.")),
  };
}
