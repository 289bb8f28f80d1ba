import type { Ending } from "../../core/evolve/effects.js";
import { type Amounts, add, nothing } from "../../core/model/amounts.js";
import type { LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { State } from "../../core/model/state.js";
import { sumOfPools } from "../../core/queues/pools.js";
import type { Observer } from "../virtual-cluster.js";

/** A wait lasts from when a container is asked for to its grant, or to the end if it still waits then. */
export interface Waits {
  readonly granted: number;
  readonly stillWaiting: number;
  readonly meanWaitSeconds: number;
  readonly p95WaitSeconds: number;
  readonly maxWaitSeconds: number;
  readonly preemptions: number;
}

export interface Measures extends Waits {
  /** Of the busiest of the three resources. */
  readonly utilizationPercent: number;
  /** Null for a resource that the cluster lacks. */
  readonly utilizationPercentOf: Record<"cpu" | "memory" | "gpu", number | null>;
  readonly queues: (Waits & { readonly queue: string })[];
}

interface Tally {
  /** How many containers waited each number of milliseconds. */
  readonly waits: Map<number, number>;
  granted: number;
  stillWaiting: number;
  preemptions: number;
}

interface Waiting {
  open: number;
  /** Oldest first. */
  readonly lots: { readonly sinceMs: number; count: number }[];
}

/** Measures a log from one moment on. A recorded log and a simulated one go through the same meter. */
export class Meter implements Observer {
  readonly #state: State;
  readonly #tallies = new Map<string, Tally>();
  readonly #waiting = new Map<LiveRequest, Waiting>();
  /** Opportunistic containers that run, which no queue counts. */
  readonly #extra = new Set<Container>();
  readonly #extraSize = nothing();
  readonly #usedMs = nothing();
  readonly #capacityMs = nothing();
  readonly #onWait: ((container: Container, waitMs: number) => void) | undefined;
  #nowMs: number;

  /** What waits in the state counts as waiting since `fromMs`, which is wall time. */
  constructor(state: State, fromMs: number, onWait?: (container: Container, waitMs: number) => void) {
    this.#state = state;
    this.#nowMs = fromMs;
    this.#onWait = onWait;
    for (const { waiting } of state.applications.values()) for (const request of waiting) this.demand(request);
    for (const container of state.containers) this.changed(container);
  }

  began({ timeMs }: { readonly timeMs: number }): void {
    this.#advance(timeMs);
  }

  demand(request: LiveRequest): void {
    const waiting = this.#waiting.get(request) ?? { open: 0, lots: [] };
    if (request.open > waiting.open) waiting.lots.push({ sinceMs: this.#nowMs, count: request.open - waiting.open });
    for (let withdrawn = waiting.open - request.open; withdrawn > 0; ) {
      const { sinceMs, count } = waiting.lots.pop() ?? { sinceMs: 0, count: withdrawn };
      if (count > withdrawn) waiting.lots.push({ sinceMs, count: count - withdrawn });
      withdrawn -= count;
    }
    waiting.open = request.open;
    if (request.open === 0) this.#waiting.delete(request);
    else this.#waiting.set(request, waiting);
  }

  granted(container: Container): void {
    const waiting = this.#waiting.get(container.request);
    const oldest = waiting?.lots[0];
    if (waiting === undefined || oldest === undefined) return;
    waiting.open--;
    if (--oldest.count === 0) waiting.lots.shift();
    const tally = this.#tallyOf(container.request);
    tally.granted++;
    addWaits(tally, this.#nowMs - oldest.sinceMs, 1);
    this.#onWait?.(container, this.#nowMs - oldest.sinceMs);
  }

  changed(container: Container): void {
    this.#setExtra(container, container.opportunistic && container.startedAtMs !== null);
  }

  ended(container: Container, { reason }: Ending): void {
    if (container.opportunistic) this.#setExtra(container, false);
    if (reason === "PREEMPTED") this.#tallyOf(container.request).preemptions++;
  }

  /** To be called once, with the state as it was at that wall time. What still waits counts if `counts` says so. */
  finish(toMs: number, counts: (request: LiveRequest) => boolean = () => true): Measures {
    this.#advance(toMs);
    for (const [request, { lots, open }] of this.#waiting) {
      if (!counts(request)) continue;
      const tally = this.#tallyOf(request);
      tally.stillWaiting += open;
      for (const { sinceMs, count } of lots) addWaits(tally, this.#nowMs - sinceMs, count);
    }
    const percent = (resource: keyof Omit<Amounts, "named">): number | null =>
      this.#capacityMs[resource] > 0 ? rounded((100 * this.#usedMs[resource]) / this.#capacityMs[resource]) : null;
    const of = { cpu: percent("cpuMilli"), memory: percent("memoryMiB"), gpu: percent("gpuMilli") };
    return {
      ...summarize([...this.#tallies.values()]),
      utilizationPercent: Math.max(of.cpu ?? 0, of.memory ?? 0, of.gpu ?? 0),
      utilizationPercentOf: of,
      queues: [...this.#tallies]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([queue, tally]) => ({ queue, ...summarize([tally]) })),
    };
  }

  #advance(toMs: number): void {
    const passedMs = toMs - this.#nowMs;
    if (passedMs <= 0) return;
    add(this.#usedMs, sumOfPools(this.#state, "used"), passedMs);
    add(this.#usedMs, this.#extraSize, passedMs);
    add(this.#capacityMs, sumOfPools(this.#state, "total"), passedMs);
    this.#nowMs = toMs;
  }

  #setExtra(container: Container, runs: boolean): void {
    if (runs === this.#extra.has(container)) return;
    if (runs) this.#extra.add(container);
    else this.#extra.delete(container);
    add(this.#extraSize, container.request.size, runs ? 1 : -1);
  }

  #tallyOf({ application: { queue } }: LiveRequest): Tally {
    let tally = this.#tallies.get(queue.path);
    if (tally === undefined) {
      tally = { waits: new Map(), granted: 0, stillWaiting: 0, preemptions: 0 };
      this.#tallies.set(queue.path, tally);
    }
    return tally;
  }
}

export function rounded(value: number): number {
  return Math.round(value * 1000) / 1000;
}

function addWaits({ waits }: Tally, waitMs: number, count: number): void {
  waits.set(waitMs, (waits.get(waitMs) ?? 0) + count);
}

function summarize(tallies: readonly Tally[]): Waits {
  const total = (field: Exclude<keyof Tally, "waits">): number => tallies.reduce((sum, tally) => sum + tally[field], 0);
  const waits = tallies.flatMap((tally) => [...tally.waits]).sort(([a], [b]) => a - b);
  const containers = total("granted") + total("stillWaiting");
  let seen = 0;
  const p95 = waits.find(([, count]) => {
    seen += count;
    return seen >= 0.95 * containers;
  });
  return {
    granted: total("granted"),
    stillWaiting: total("stillWaiting"),
    meanWaitSeconds: rounded(
      waits.reduce((sum, [waitMs, count]) => sum + waitMs * count, 0) / 1000 / (containers || 1),
    ),
    p95WaitSeconds: (p95?.[0] ?? 0) / 1000,
    maxWaitSeconds: (waits.at(-1)?.[0] ?? 0) / 1000,
    preemptions: total("preemptions"),
  };
}
