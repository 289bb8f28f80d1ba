/** When room will come free on one node, going by the time limits of what runs there. */

import { type Amounts, add, copyOf, lacking } from "../model/amounts.js";
import type { LiveRequest } from "../model/applications.js";
import { type Container, timeLimitDueMs } from "../model/containers.js";
import type { Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import { none } from "../model/state.js";
import { takenFrom } from "../placement/held-room.js";
import { killGraceOf } from "../queues/tree.js";
import { chooseDevices, useDevices } from "../usage/devices.js";

/** A container, or room that is promised to one, which will leave the node. */
export interface Occupant {
  readonly size: Amounts;
  readonly gpus: readonly number[];
  /** When it must have left. If that is not `certain`, it is the moment until which one is prepared to wait. */
  readonly endMs: number;
  readonly certain: boolean;
}

/** What a plan takes for granted about the work that runs. */
export interface Assumptions {
  readonly nowMs: number;
  /** Work without a time limit is hoped to end by then. */
  readonly hopedEndMs: number;
  /** Takes the place of `hopedEndMs` for a running container. */
  expectedEndMs?: ((container: Container) => number) | undefined;
  /** Whether a container is not to be waited for. */
  stays(container: Container): boolean;
  /** Room on the node that others will get first. */
  promised(node: Node): readonly Occupant[];
}

/** A node at the moment when it has room for some spots. */
export interface Opening {
  readonly spots: readonly Spot[];
  readonly dueMs: number;
  /** False if work of unknown end has to leave first. */
  readonly certain: boolean;
  /** How much of the node is still missing for the spots now, in the scarcest resource. */
  readonly shortfall: number;
  /** How many occupants have left by then, and what is in use with the spots. */
  readonly left: number;
  readonly used: Amounts;
  readonly devices: readonly number[];
}

/** The longest that one container of the request can hold its room: its time limit, and then its kill grace. */
export function longestRunMs({ spec, application }: LiveRequest): number {
  if (spec.timeLimitMs === null) return Infinity;
  return spec.timeLimitMs + (spec.launch === null ? 0 : killGraceOf(application.queue, spec.launch));
}

/** When the container must have left its node, or Infinity. */
export function latestEndMs(container: Container, nowMs: number): number {
  const { launch, request } = container;
  const graceMs = launch === null ? 0 : killGraceOf(request.application.queue, launch);
  const stopMs = container.stopping === null ? timeLimitDueMs(container) : Math.min(nowMs, timeLimitDueMs(container));
  return Math.max(nowMs, stopMs + graceMs);
}

export function runsForever({ spec }: LiveRequest): boolean {
  return spec.service && spec.timeLimitMs === null;
}

export function neverEnds({ request, stopping }: Container): boolean {
  return stopping === null && runsForever(request);
}

export class Outlook {
  readonly node: Node;
  /** The containers that are not waited for. */
  readonly staying: Container[] = [];
  /** The node as it is, with what is promised there. */
  readonly present: Opening;
  /** Soonest first. */
  readonly #occupants: Occupant[] = [];

  constructor(node: Node, request: LiveRequest, assumptions: Assumptions) {
    const { nowMs, hopedEndMs, expectedEndMs, stays, promised } = assumptions;
    this.node = node;
    const used = copyOf(takenFrom(node, request, null).used);
    const devices = node.devices.map(() => 0);
    // Tentative placements and the room of preemptions are in use too, and are no containers yet.
    const unlogged = copyOf(used);
    for (const container of node.containers) {
      if (container.opportunistic) continue;
      const { gpus, request: owner } = container;
      add(unlogged, owner.size, -1);
      useDevices(devices, gpus, owner.size.gpuMilli, 1);
      const latestMs = latestEndMs(container, nowMs);
      const certain = latestMs < Infinity;
      const endMs = certain ? latestMs : (expectedEndMs?.(container) ?? hopedEndMs);
      if (stays(container)) this.staying.push(container);
      else this.#occupants.push({ size: owner.size, gpus, endMs, certain });
    }
    if (unlogged.cpuMilli + unlogged.memoryMiB + unlogged.gpuMilli > 0 || unlogged.named?.size)
      this.#occupants.push({ size: unlogged, gpus: none, endMs: hopedEndMs, certain: false });
    for (const occupant of promised(node)) {
      add(used, occupant.size, 1);
      useDevices(devices, occupant.gpus, occupant.size.gpuMilli, 1);
      if (occupant.endMs < Infinity) this.#occupants.push(occupant);
    }
    if (this.#occupants.length > 1) this.#occupants.sort((a, b) => a.endMs - b.endMs);
    this.present = { spots: none, dueMs: nowMs, certain: true, shortfall: 0, left: 0, used, devices };
  }

  /** The first moment, from `after` on, at which there is room for one more container. Null if there is none. */
  openingFor(request: LiveRequest, after: Opening): Opening | null {
    const { node } = this;
    const { size } = request;
    const used = copyOf(after.used);
    const devices = [...after.devices];
    let { dueMs, certain, left } = after;
    for (;;) {
      const gpus = lacking(node.capacity, used, size) === null ? chooseDevices(devices, size.gpuMilli) : null;
      if (gpus !== null) {
        add(used, size, 1);
        useDevices(devices, gpus, size.gpuMilli, 1);
        const spots = [...after.spots, { request, node, gpus }];
        return { spots, dueMs, certain, shortfall: left === 0 ? 0 : this.#shortfall(spots), left, used, devices };
      }
      const occupant = this.#occupants[left++];
      if (occupant === undefined) return null;
      add(used, occupant.size, -1);
      useDevices(devices, occupant.gpus, occupant.size.gpuMilli, -1);
      dueMs = Math.max(dueMs, occupant.endMs);
      certain &&= occupant.certain;
    }
  }

  /** The last moment, up to `untilMs`, at which anything is certain to leave. */
  lastEndMs(untilMs: number): number {
    return this.#occupants.findLast(({ endMs, certain }) => certain && endMs <= untilMs)?.endMs ?? -Infinity;
  }

  #shortfall(spots: readonly Spot[]): number {
    const { capacity } = this.node;
    let { cpuMilli, memoryMiB, gpuMilli } = this.present.used;
    for (const { request } of spots) {
      cpuMilli += request.size.cpuMilli;
      memoryMiB += request.size.memoryMiB;
      gpuMilli += request.size.gpuMilli;
    }
    const over = (amount: number, whole: number): number => (whole > 0 ? amount / whole - 1 : 0);
    return Math.max(
      over(cpuMilli, capacity.cpuMilli),
      over(memoryMiB, capacity.memoryMiB),
      over(gpuMilli, capacity.gpuMilli),
    );
  }
}
