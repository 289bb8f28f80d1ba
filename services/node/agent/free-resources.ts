import type { Resources } from "../../core/messages.generated.js";

/** The resources and the GPUs that one container holds. */
export interface Allocation {
  readonly size: Resources;
  readonly gpus: readonly number[];
}

const deviceMilli = 1000;

/** What is not allocated of one node's capacity. An amount is negative while more is allocated than there is. */
export class FreeResources {
  #cpuMilli: number;
  #memoryMiB: number;
  readonly #devices: number[];
  readonly #named: Map<string, number>;

  constructor(capacity: Resources) {
    this.#cpuMilli = capacity.cpuMilli;
    this.#memoryMiB = capacity.memoryMiB;
    this.#devices = new Array<number>(Math.floor(capacity.gpuMilli / deviceMilli)).fill(deviceMilli);
    this.#named = new Map(capacity.named.map(({ name, amount }) => [name, amount]));
  }

  allocate(allocation: Allocation): void {
    this.#change(allocation, -1);
  }

  release(allocation: Allocation): void {
    this.#change(allocation, 1);
  }

  fits(allocation: Allocation): boolean {
    return this.#hasLeft(allocation, 1);
  }

  /** Whether an allocation that has been made uses a resource that is overcommitted. */
  isOvercommitted(allocation: Allocation): boolean {
    return !this.#hasLeft(allocation, 0);
  }

  /** The GPUs on which this size fits now, which are none if it needs none. Null if it does not fit. */
  chooseGpus(size: Resources): number[] | null {
    if (!this.fits({ size, gpus: [] })) return null;
    const wanted = Math.ceil(size.gpuMilli / deviceMilli);
    if (wanted === 0) return [];
    // The fullest devices that have enough, so that unused ones are kept for requests of whole GPUs.
    const chosen = this.#devices
      .map((free, device) => ({ free, device }))
      .filter(({ free }) => free >= Math.min(size.gpuMilli, deviceMilli))
      .sort((a, b) => a.free - b.free || b.device - a.device)
      .slice(0, wanted);
    return chosen.length < wanted ? null : chosen.map(({ device }) => device).sort((a, b) => a - b);
  }

  /** Whether each resource that the allocation uses has `times` that amount left. */
  #hasLeft({ size, gpus }: Allocation, times: number): boolean {
    const enough = (free: number, amount: number): boolean => amount === 0 || free >= amount * times;
    return (
      enough(this.#cpuMilli, size.cpuMilli) &&
      enough(this.#memoryMiB, size.memoryMiB) &&
      gpus.every((device) => enough(this.#devices[device] ?? 0, Math.min(size.gpuMilli, deviceMilli))) &&
      size.named.every(({ name, amount }) => enough(this.#named.get(name) ?? 0, amount))
    );
  }

  #change({ size, gpus }: Allocation, sign: number): void {
    this.#cpuMilli += sign * size.cpuMilli;
    this.#memoryMiB += sign * size.memoryMiB;
    for (const device of gpus) {
      const free = this.#devices[device];
      if (free !== undefined) this.#devices[device] = free + sign * Math.min(size.gpuMilli, deviceMilli);
    }
    for (const { name, amount } of size.named) this.#named.set(name, (this.#named.get(name) ?? 0) + sign * amount);
  }
}
