import type { Resources } from "../core/messages.generated.js";

/** An amount of a node that something holds. */
export interface Claim {
  readonly size: Resources;
  readonly gpus: readonly number[];
}

const deviceMilli = 1000;

/** What is left of one node. An amount below zero is a shortage. */
export class Room {
  private cpuMilli: number;
  private memoryMiB: number;
  private readonly devices: number[];
  private readonly named: Map<string, number>;

  constructor(capacity: Resources) {
    this.cpuMilli = capacity.cpuMilli;
    this.memoryMiB = capacity.memoryMiB;
    this.devices = new Array<number>(Math.floor(capacity.gpuMilli / deviceMilli)).fill(deviceMilli);
    this.named = new Map(capacity.named.map(({ name, amount }) => [name, amount]));
  }

  take(claim: Claim): void {
    this.change(claim, -1);
  }

  give(claim: Claim): void {
    this.change(claim, 1);
  }

  fits(claim: Claim): boolean {
    return this.leaves(claim, 1);
  }

  /** Whether a claim that is already taken holds something of which there is too little. */
  isShortOf(claim: Claim): boolean {
    return !this.leaves(claim, 0);
  }

  /** Devices on which this size fits now, or null if it does not fit. */
  place(size: Resources): number[] | null {
    if (!this.fits({ size, gpus: [] })) return null;
    const wanted = Math.ceil(size.gpuMilli / deviceMilli);
    if (wanted === 0) return [];
    // The fullest devices that will do, so that whole ones stay whole.
    const chosen = this.devices
      .map((free, device) => ({ free, device }))
      .filter(({ free }) => free >= Math.min(size.gpuMilli, deviceMilli))
      .sort((a, b) => a.free - b.free || b.device - a.device)
      .slice(0, wanted);
    return chosen.length < wanted ? null : chosen.map(({ device }) => device).sort((a, b) => a - b);
  }

  /** Whether each resource that the claim uses has `times` that amount left. */
  private leaves({ size, gpus }: Claim, times: number): boolean {
    const enough = (free: number, amount: number): boolean => amount === 0 || free >= amount * times;
    return (
      enough(this.cpuMilli, size.cpuMilli) &&
      enough(this.memoryMiB, size.memoryMiB) &&
      gpus.every((device) => enough(this.devices[device] ?? 0, Math.min(size.gpuMilli, deviceMilli))) &&
      size.named.every(({ name, amount }) => enough(this.named.get(name) ?? 0, amount))
    );
  }

  private change({ size, gpus }: Claim, sign: number): void {
    this.cpuMilli += sign * size.cpuMilli;
    this.memoryMiB += sign * size.memoryMiB;
    for (const device of gpus) {
      const free = this.devices[device];
      if (free !== undefined) this.devices[device] = free + sign * Math.min(size.gpuMilli, deviceMilli);
    }
    for (const { name, amount } of size.named) this.named.set(name, (this.named.get(name) ?? 0) + sign * amount);
  }
}
