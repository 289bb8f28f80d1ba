/** GPU devices. A node's `devices` holds the thousandths in use of each. */

import { milliPerDevice } from "../model/amounts.js";
import { none } from "../model/state.js";

export function deviceCount(gpuMilli: number): number {
  return Math.ceil(gpuMilli / milliPerDevice);
}

/** Adds a container's use of its devices, or takes it away. A device that the node no longer has is passed over. */
export function useDevices(devices: number[], gpus: readonly number[], gpuMilli: number, times: number): void {
  const each = Math.min(gpuMilli, milliPerDevice);
  for (const gpu of gpus) {
    const used = devices[gpu];
    if (used !== undefined) devices[gpu] = used + times * each;
  }
}

/** Whole devices from the lowest number; for a part, the fullest device that fits, which keeps the others whole. */
export function chooseDevices(devices: readonly number[], gpuMilli: number): readonly number[] | null {
  if (gpuMilli === 0) return none;
  if (gpuMilli < milliPerDevice) {
    const fullest = devices.reduce(
      (most, used) => (used + gpuMilli <= milliPerDevice ? Math.max(most, used) : most),
      -1,
    );
    return fullest < 0 ? null : [devices.indexOf(fullest)];
  }
  const chosen: number[] = [];
  for (let gpu = 0; gpu < devices.length && chosen.length * milliPerDevice < gpuMilli; gpu++) {
    if (devices[gpu] === 0) chosen.push(gpu);
  }
  return chosen.length * milliPerDevice < gpuMilli ? null : chosen;
}

/** Whether these are as many different devices of the node as the size needs. */
export function namesDevices(devices: readonly number[], gpus: readonly number[], gpuMilli: number): boolean {
  if (gpus.length !== deviceCount(gpuMilli)) return false;
  return gpus.length === 0 || gpus.every((gpu, i) => devices[gpu] !== undefined && gpus.indexOf(gpu) === i);
}

export function devicesHaveRoom(devices: readonly number[], gpus: readonly number[], gpuMilli: number): boolean {
  const each = Math.min(gpuMilli, milliPerDevice);
  for (const gpu of gpus) if ((devices[gpu] ?? milliPerDevice) + each > milliPerDevice) return false;
  return true;
}
