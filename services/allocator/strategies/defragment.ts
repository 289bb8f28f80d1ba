/**
 * Takes the node and device where the expected waste of GPUs rises least. Waste is the sum of three measures, each in
 * thousandths of a GPU:
 *
 * - `unusable`: what the next request could not use. This is the fragmentation of Weng et al. (USENIX ATC 2023).
 * - `starved`: what the node's free CPU and memory cannot feed. The first measure sees that only at the last request.
 * - leftovers: what will remain of each partly used device after all the requests that still fit into it.
 */

import { type Amounts, milliPerDevice } from "../../core/model/amounts.js";
import type { Node } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { chooseDevices, useDevices } from "../../core/usage/devices.js";
import { Forecast, type Mix } from "./defragment-forecast.js";
import type { Strategy } from "./strategies.js";

const leftoverWeight = 1.5;
/** How far a node's needs for CPU and memory stray from the average, in GPUs, when it has one GPU free. */
const needSpread = 0.1;
/** Among equals, the node with less GPU free, which keeps large nodes whole. */
const freeGpuWeight = 1e-3;
const tieWeight = 1e-6;

/** `fallback` settles ties, and so decides alone among nodes without GPUs. */
export function createDefragment(state: State, fallback: Strategy): Strategy {
  let made = { version: 0, forecast: new Forecast([]) };
  const forecast = (): Forecast => {
    const { version, common } = state.popularity;
    if (made.version !== version) made = { version, forecast: new Forecast(common) };
    return made.forecast;
  };
  return {
    name: "defragment",
    get version() {
      return state.popularity.version;
    },
    score(node, size) {
      const tie = tieWeight * fallback.score(node, size);
      const { capacity, used, devices } = node;
      const freeGpu = capacity.gpuMilli - used.gpuMilli;
      if (freeGpu <= 0) return tie;
      const before = waste(forecast(), node, devices, null);
      return bestFit(forecast(), node, devices, size).waste - before + freeGpuWeight * freeGpu + tie;
    },
    chooseDevices: (node, devices, size) => bestFit(forecast(), node, devices, size).gpus,
  };
}

function bestFit(
  forecast: Forecast,
  node: Node,
  devices: readonly number[],
  size: Amounts,
): { gpus: readonly number[] | null; waste: number } {
  const { gpuMilli } = size;
  const after = [...devices];
  let best = { gpus: null as readonly number[] | null, waste: Number.MAX_SAFE_INTEGER };
  const consider = (gpus: readonly number[]): void => {
    useDevices(after, gpus, gpuMilli, 1);
    const wasted = waste(forecast, node, after, size);
    useDevices(after, gpus, gpuMilli, -1);
    if (wasted < best.waste) best = { gpus, waste: wasted };
  };
  const usual = chooseDevices(devices, gpuMilli);
  if (usual === null) return best;
  consider(usual);
  if (gpuMilli === 0 || gpuMilli >= milliPerDevice) return best;
  devices.forEach((used, gpu) => {
    if (gpu !== usual[0] && used + gpuMilli <= milliPerDevice && devices.indexOf(used) === gpu) consider([gpu]);
  });
  return best;
}

/** Of the node with these devices, and with the CPU and memory of `added` taken too. */
function waste(forecast: Forecast, node: Node, devices: readonly number[], added: Amounts | null): number {
  let gpu = 0;
  let leftovers = 0;
  for (const used of devices) {
    const free = Math.max(0, milliPerDevice - used);
    gpu += free;
    leftovers += forecast.leftovers[free] ?? 0;
  }
  if (gpu === 0) return 0;
  const mix = forecast.mixFor(node.attributes);
  const cpu = node.capacity.cpuMilli - node.used.cpuMilli - (added?.cpuMilli ?? 0);
  const memory = node.capacity.memoryMiB - node.used.memoryMiB - (added?.memoryMiB ?? 0);
  const unusable = gpu - usable(mix, devices, cpu, memory);
  return unusable + starved(mix, gpu, cpu, memory) + leftoverWeight * leftovers;
}

function usable({ groups }: Mix, devices: readonly number[], cpu: number, memory: number): number {
  let expected = 0;
  for (const group of groups) {
    const fullest = Math.max(0, milliPerDevice - group.gpuMilli);
    let room = 0;
    for (const used of devices) if (used <= fullest) room += milliPerDevice - used;
    if (room < group.gpuMilli) continue;
    if (group.mostCpuMilli <= cpu && group.mostMemoryMiB <= memory) {
      expected += group.weight * room;
      continue;
    }
    for (const { cpuMilli, memoryMiB, weight } of group.shapes) {
      if (cpuMilli <= cpu && memoryMiB <= memory) expected += weight * room;
    }
  }
  return expected;
}

/** A smooth max(0, shortfall): a node that is just fed on average goes short half the time. */
function starved({ cpuPerGpu, memoryPerGpu }: Mix, gpu: number, cpu: number, memory: number): number {
  const fed = Math.min(cpuPerGpu > 0 ? cpu / cpuPerGpu : Infinity, memoryPerGpu > 0 ? memory / memoryPerGpu : Infinity);
  if (fed === Infinity) return 0;
  const shortfall = gpu - fed;
  return (shortfall + Math.sqrt(shortfall * shortfall + needSpread * needSpread * gpu * milliPerDevice)) / 2;
}
