/** Runs an allocator as a service: it follows the log, joins the allocators' group, and sends the proposals. */

import { randomInt, randomUUID } from "node:crypto";
import { Counter, Gauge } from "prom-client";
import type { State } from "../core/model/state.js";
import { type Clock, systemClock, type Timer } from "../lifecycle/clock.js";
import { errorText } from "../lifecycle/error-text.js";
import type { Service, Telemetry } from "../lifecycle/service.js";
import type { Bus } from "../platform/bus/bus.js";
import { createLifetime } from "../platform/bus/lifetime.js";
import { codecs } from "../platform/codec/codecs.js";
import { followLog } from "../platform/log/follow.js";
import { type LoadOptions, replayState } from "../platform/log/snapshots.js";
import type { Store } from "../platform/store/store.js";
import type { PlacementAlgorithm } from "./algorithm.js";
import { Allocator } from "./allocator.js";
import type { AllocatorSettings } from "./settings.js";

export interface AllocatorServiceOptions extends Telemetry {
  readonly bus: Bus;
  readonly store: Store;
  readonly settings: AllocatorSettings;
  readonly algorithms: readonly PlacementAlgorithm[];
}

/** All that differs from one run to the next, besides the bus and the store. The fault simulation has its own. */
export interface AllocatorEnvironment {
  readonly clock: Clock;
  /** Unique to this run, so that it knows the answers to its own proposals. */
  readonly name: string;
  readonly seed: number;
  /** The state at any revision. The rest of the log is then followed. */
  loadState(store: Store, options: LoadOptions): Promise<State>;
}

function systemEnvironment(): AllocatorEnvironment {
  return { clock: systemClock, name: randomUUID().slice(0, 8), seed: randomInt(1, 2 ** 31), loadState: replayState };
}

/** The I/O around an `Allocator`. The bus and the store stay the caller's to close. */
export async function startAllocator(
  options: AllocatorServiceOptions,
  environment = systemEnvironment(),
): Promise<Service> {
  const { bus, store, log, settings, algorithms } = options;
  const { clock, name, seed } = environment;
  const state = await environment.loadState(store, { log });
  const allocator = new Allocator({
    state,
    name,
    seed,
    partitionCount: bus.partitionCount("requests"),
    settings,
    algorithms,
  });
  const metrics = createMetrics(options);
  const lifetime = createLifetime();
  let running = false;
  let wake: Timer | null = null;

  const step = (): void => {
    wake?.cancel();
    if (!running) return;
    try {
      const proposal = allocator.step(clock.elapsedMs());
      if (proposal !== null) {
        metrics.proposals.inc();
        const value = codecs.Proposal.encode(proposal);
        // A proposal that is not answered times out, and its work is proposed again.
        bus.send([{ topic: "proposals", key: null, value }]).catch((error) => {
          if (running) log.warn({ cause: errorText(error) }, "could not send a proposal");
        });
      }
      wake = clock.after(allocator.wakeAtMs - clock.elapsedMs(), step);
    } catch (error) {
      running = false;
      lifetime.fail(error);
    }
  };
  const follower = await followLog({
    store,
    bus,
    clock,
    log,
    metrics: options.metrics,
    from: state,
    onBatch(batch, hash) {
      allocator.apply(batch, hash, clock.elapsedMs());
      metrics.revision.set(batch.revision);
      metrics.lag.set((clock.wallMs() - batch.timeMs) / 1000);
    },
    onAnnouncement(announcement) {
      allocator.announce(announcement, clock.elapsedMs());
      metrics.lag.set(0);
    },
    onCaughtUp: step,
  });
  running = true;
  const membership = await bus.share((partitions) => {
    log.info({ allocator: name, partitions }, "owns these partitions of requests");
    metrics.partitions.set(partitions.length);
    allocator.own(partitions);
    step();
  });
  for (const { done } of [follower, membership]) done.catch(lifetime.fail);
  return {
    done: lifetime.done,
    ready: () => running,
    async stop() {
      running = false;
      wake?.cancel();
      await Promise.all([membership.close(), follower.close()]);
      lifetime.finish();
    },
  };
}

function createMetrics({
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
