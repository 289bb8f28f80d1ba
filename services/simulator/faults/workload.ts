import type { LaunchInput, RequestInput } from "../../client/requests.js";
import type { ApplicationSettings, NodeSpec, QueueSpec, Share } from "../../core/messages.generated.js";
import { plainQueueSpec } from "../../core/queues.js";
import { standInCommand } from "../stand-in.js";
import type { Dice } from "./dice.js";

/**
 * Seeded clusters and work. Whatever is patient fits the smallest of these clusters under the tightest of these
 * queues once it is alone there, so work that waits for ever is a bug.
 */

export const users = ["ana", "ben", "cho"] as const;

export function inventNodes(dice: Dice): Map<string, NodeSpec> {
  const specs = new Map<string, NodeSpec>();
  for (let index = 0, count = dice.pick([3, 3, 4, 6]); index < count; index++) {
    const name = `n${index + 1}`;
    const named = index === 2 ? [{ name: "licence", amount: 2 }] : [];
    const cpuMilli = dice.pick([4_000, 4_000, 6_000]);
    const capacity = { cpuMilli, memoryMiB: 8_192, gpuMilli: index < 2 ? 2_000 : 0, named };
    const attributes = [{ name: "disk", value: index % 3 === 0 ? "ssd" : "hdd" }];
    specs.set(name, { rack: `r${1 + (index % 2)}`, host: name, url: null, capacity, attributes });
  }
  return specs;
}

export function inventQueues(dice: Dice): QueueSpec[] {
  const share = (percent: number): Share => ({ percent, absolute: [] });
  const queue = (path: string, mostGuarantee: number): QueueSpec => ({
    ...plainQueueSpec(`root.${path}`),
    guarantee: dice.sometimes(0.8, share(dice.between(20, mostGuarantee))),
    weight: dice.between(1, 3),
    max: dice.sometimes(0.3, share(dice.pick([75, 90]))),
    order: dice.sometimes(0.3, "FIFO"),
    strategy: dice.sometimes(0.4, dice.pick(["spread", "pack", "defragment"])),
    preemptible: dice.sometimes(0.1, false),
  });
  return [
    { ...queue("default", 25), userMax: dice.sometimes(0.3, share(70)) },
    queue("prod", 50),
    queue("lab", 25),
    { ...queue("lab.train", 50), defaultTimeLimitMs: dice.sometimes(0.2, 5_000) },
    ...(dice.chance(0.7) ? [queue("lab.spare", 50)] : []),
  ];
}

export function inventSettings(dice: Dice): ApplicationSettings {
  const queue = dice.pick(["default", "default", "prod", "prod", "train", "spare"]);
  return { name: "", queue, priority: dice.pick([0, 0, 1, 5]), tags: dice.some(0.3, ["blue"]) };
}

export function inventLaunch(dice: Dice): LaunchInput {
  const durationMs = dice.chance(0.25) ? dice.between(4_000, 12_000) : dice.between(5, 1_500);
  return { command: standInCommand(durationMs, dice.chance(0.15) ? 3 : 0), killGraceMs: dice.pick([0, 300, 2_000]) };
}

/** It fills the cluster, so that others must take their guarantee back. */
export function inventGreedyRequest(dice: Dice, id: string): RequestInput {
  const launch = { command: standInCommand(dice.between(8_000, 15_000)), killGraceMs: 300 };
  return { id, count: dice.between(6, 12), size: { cpuMilli: 2_000, gpuMilli: dice.pick([0, 0, 250]) }, launch };
}

/** One request, or the two of a gang. Each has a launch. */
export function inventRequests(dice: Dice, id: string): RequestInput[] {
  const tag = dice.pick(["web", "db"]);
  const base = {
    id,
    tags: dice.some(0.5, [tag]),
    priority: dice.pick([0, 0, 2]),
    launch: inventLaunch(dice),
    retries: dice.pick([0, 1, 2]),
    execution: dice.chance(0.2) ? ("OPPORTUNISTIC" as const) : ("GUARANTEED" as const),
    timeLimitMs: dice.sometimes(0.1, dice.between(300, 4_000)),
  };
  if (dice.chance(0.2)) {
    const member = { ...base, gang: `gang-${id}`, algorithm: dice.pick(["patient", "patient", "strict"]) };
    const size = { cpuMilli: dice.pick([500, 1_500]), gpuMilli: dice.pick([0, 0, 500]) };
    return [
      { ...member, count: 2, size, maxPerNode: dice.sometimes(0.4, 1) },
      { ...member, id: `${id}-chief`, launch: inventLaunch(dice), size: { cpuMilli: 500 } },
    ];
  }
  const plain = {
    ...base,
    count: dice.between(1, 6),
    size: { cpuMilli: dice.pick([500, 1_000, 2_000, 4_000]), memoryMiB: dice.pick([256, 1_024, 4_096]) },
    algorithm: dice.pick(["patient", "patient", "patient", "soft", "strict"]),
    maxRunning: dice.sometimes(0.15, 2),
  };
  const namespace = dice.pick(["", "all/", "not-self/", "app-tag/blue/"]);
  const scope = dice.pick(["NODE", "RACK"]);
  const twist = dice.pick<Partial<RequestInput>>([
    {},
    {},
    {},
    { size: { ...plain.size, gpuMilli: dice.pick([250, 500, 1_000, 2_000]) } },
    { size: { ...plain.size, gpuMilli: dice.pick([500, 1_000]) } },
    { size: { ...plain.size, named: [{ name: "licence", amount: 1 }] } },
    { where: dice.pick(["disk=ssd", "disk=hdd && rack=r2", "node in (n1, n3)"]) },
    { constraint: `NOTIN,${scope},${namespace}${tag}` },
    { constraint: `CARDINALITY,${scope},${namespace}${tag},0,1` },
    { constraint: `IN,${scope},all/${tag}`, algorithm: dice.pick(["soft", "strict"]) },
    { [dice.pick(["maxPerNode", "maxPerRack"])]: dice.between(1, 2) },
    { prefer: { nodes: [dice.pick(["n1", "n2", "n3"])], relax: dice.pick(["ANY", "RACK", "NEVER"] as const) } },
  ]);
  return [{ ...plain, ...twist }];
}
