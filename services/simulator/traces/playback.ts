import type { QueueSpec } from "../../core/messages.generated.js";
import { type ClusterOptions, type Observer, VirtualCluster } from "../virtual-cluster.js";
import { Meter } from "./meter.js";
import { StandInMaster } from "./stand-in-master.js";
import type { PlannedApplication } from "./workload.js";

export type Progress = (done: number, total: number) => void;

export interface PlaybackOptions extends Pick<ClusterOptions, "nodes" | "originMs" | "committer" | "allocator"> {
  readonly queues: readonly QueueSpec[];
  readonly applications: readonly PlannedApplication[];
  /** Plans other actions, which go before the demand of the same moment. */
  prepare?(cluster: VirtualCluster): void;
  /** Is told of each application that finishes. */
  readonly onProgress?: Progress | undefined;
}

/** A workload on a virtual cluster whose bus takes no time, so that every wait is a wait for room. */
export class Playback {
  readonly cluster: VirtualCluster;
  /** By application, the first call that the committer refused or request that was rejected. */
  readonly failures = new Map<string, string>();
  readonly #masters = new Map<string, StandInMaster>();
  #meter: Meter | null = null;

  constructor({ applications, onProgress, prepare, ...options }: PlaybackOptions) {
    let done = 0;
    const cluster = new VirtualCluster({
      ...options,
      allocator: { ...options.allocator, revisesWaits: false },
      latencyMs: 0,
      observer: this.#observer(() => onProgress?.(++done, applications.length)),
      standIn: ({ application, container }) => {
        const runMs = this.#masters.get(application)?.runMsOf(container) ?? 0;
        return { durationMs: runMs === Infinity ? null : runMs, exitCode: 0 };
      },
    });
    this.cluster = cluster;
    prepare?.(cluster);
    for (const plan of applications) {
      cluster.at(plan.openMs, () => this.#masters.set(plan.id, new StandInMaster(plan, cluster)));
    }
    for (const { id, asks } of applications) {
      for (const { atMs, changes } of asks) cluster.at(atMs, () => this.#masters.get(id)?.ask(changes));
    }
  }

  /** From a wall time before which no more batches come. */
  measure(fromMs: number, onWait?: ConstructorParameters<typeof Meter>[2]): Meter {
    this.#meter = new Meter(this.cluster.state, fromMs, onWait);
    return this.#meter;
  }

  #observer(onFinished: () => void): Observer {
    const concerned = new Set<string>();
    const masterOf = (id: string): StandInMaster | undefined => {
      concerned.add(id);
      return this.#masters.get(id);
    };
    return {
      began: (state) => this.#meter?.began(state),
      demand: (request) => this.#meter?.demand(request),
      changed: (container) => this.#meter?.changed(container),
      granted: (container) => {
        this.#meter?.granted(container);
        masterOf(container.request.application.id)?.granted(container);
      },
      ended: (container, ending) => {
        this.#meter?.ended(container, ending);
        masterOf(container.request.application.id)?.ended(container, ending.reason);
      },
      finished: ({ id }) => {
        this.#masters.delete(id);
        onFinished();
      },
      afterBatch: ({ events }, state) => {
        for (const event of events) {
          if ("application" in event) concerned.add(event.application);
          const failed = event.type === "CallRefused" || event.type === "RequestRejected";
          if (failed && !this.failures.has(event.application)) this.failures.set(event.application, event.message);
        }
        for (const id of concerned) {
          const application = state.applications.get(id);
          if (application) this.#masters.get(id)?.review(application);
        }
        concerned.clear();
      },
    };
  }
}
