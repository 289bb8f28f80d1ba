/** The packing experiment of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023). */

import type { PlacementAlgorithm } from "../../allocator/algorithm.js";
import { completeLaunch, completeSettings } from "../../client/requests.js";
import { assert, InputError } from "../../core/errors.js";
import type { Request } from "../../core/messages.generated.js";
import { sumOfPools } from "../../core/queues/pools.js";
import { plainQueueSpec } from "../../core/queues/tree.js";
import { seededRandom } from "../random.js";
import { standInCommand } from "../stand-in.js";
import { rounded } from "../traces/meter.js";
import type { Progress } from "../traces/playback.js";
import { VirtualCluster } from "../virtual-cluster.js";
import type { NamedNode } from "../virtual-node.js";

export interface PackOptions {
  readonly nodes: readonly NamedNode[];
  /** Of the nodes' GPUs. */
  readonly demandPercent: number;
  readonly seed: number;
  /** A queue's strategy, or "random". */
  readonly strategy: string;
  readonly onProgress?: Progress | undefined;
}

export interface PackReport {
  readonly gpuAllocatedPercent: number;
  readonly cpuAllocatedPercent: number;
  readonly memoryAllocatedPercent: number;
  readonly gpuDemandPercent: number;
  readonly offered: number;
  readonly placed: number;
  readonly dropped: number;
}

export const mostPods = 1_000_000;
/** Far longer than one pod's exchange with the committer and an allocator. */
const turnMs = 100;

export function packPods(
  pods: readonly Request[],
  options: PackOptions,
): { report: PackReport; cluster: VirtualCluster } {
  const { nodes, seed, strategy } = options;
  const gpuMilli = nodes.reduce((sum, { spec }) => sum + spec.capacity.gpuMilli, 0);
  if (gpuMilli === 0) throw new InputError("no node has a GPU, and the experiment measures GPUs");
  const offers = drawOffers(pods, (gpuMilli * options.demandPercent) / 100, seededRandom(seed, "offers"));
  const plugIn = strategy === "random" ? randomChoice(seededRandom(seed, "choices")) : null;
  const queues = [{ ...plainQueueSpec("root.default"), strategy: plugIn ? null : strategy }];
  const cluster = new VirtualCluster({ nodes, queues, seed, algorithms: plugIn ? [plugIn] : [] });
  const settings = completeSettings({});
  const launch = completeLaunch({ command: standInCommand(null) });
  offers.forEach((pod, index) => {
    const id = `pod${index + 1}`;
    cluster.submit(
      id,
      { user: "user" },
      { settings, requests: [{ ...pod, launch, algorithm: plugIn?.name ?? "strict" }] },
    );
    cluster.runUntil(cluster.nowMs + turnMs);
    const { applications, tombstones } = cluster.state;
    assert(applications.get(id)?.live === 1 || tombstones.has(id), "a pod is placed or rejected before the next comes");
    options.onProgress?.(index + 1, offers.length);
  });
  const { containers } = cluster.state;
  const [used, total] = [sumOfPools(cluster.state, "used"), sumOfPools(cluster.state, "total")];
  const percent = (part: number, whole: number): number => rounded((100 * part) / (whole || 1));
  const report = {
    gpuAllocatedPercent: percent(used.gpuMilli, total.gpuMilli),
    cpuAllocatedPercent: percent(used.cpuMilli, total.cpuMilli),
    memoryAllocatedPercent: percent(used.memoryMiB, total.memoryMiB),
    gpuDemandPercent: percent(gpuOf(offers), total.gpuMilli),
    offered: offers.length,
    placed: containers.size,
    dropped: offers.length - containers.size,
  };
  return { report, cluster };
}

/** The pods in a random order, cut down or drawn again until their GPUs just stay within the target. */
export function drawOffers(pods: readonly Request[], targetGpuMilli: number, random: () => number): Request[] {
  const offers = pods
    .map((pod) => ({ pod, place: random() }))
    .sort((a, b) => a.place - b.place)
    .map(({ pod }) => pod);
  let gpuMilli = gpuOf(offers);
  if (gpuMilli === 0) throw new InputError("no pod asks for a GPU, and the experiment measures GPUs");
  if (gpuMilli >= targetGpuMilli) {
    // The order is random, so the last ones are as random a choice as any.
    while (gpuMilli > targetGpuMilli) gpuMilli -= offers.pop()?.size.gpuMilli ?? 0;
    return offers;
  }
  for (;;) {
    const pod = pods[Math.floor(random() * pods.length)] as Request;
    gpuMilli += pod.size.gpuMilli;
    if (gpuMilli > targetGpuMilli) return offers;
    if (offers.push(pod) > mostPods) throw new InputError(`that demand takes more than ${mostPods} pods`);
  }
}

function gpuOf(pods: readonly Request[]): number {
  return pods.reduce((sum, { size }) => sum + size.gpuMilli, 0);
}

/** Any node that fits, each as likely as the others: the baseline. */
function randomChoice(random: () => number): PlacementAlgorithm {
  return {
    name: "random",
    *place(requests, cluster) {
      for (const request of requests) {
        const node = cluster.best(request, { cost: random });
        yield node
          ? { type: "placed", request, node }
          : { type: "rejected", request, reason: "COULD_NOT_PLACE_ON_NODE" };
      }
    },
  };
}
