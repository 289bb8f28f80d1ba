import { completeSettings, type LaunchInput, type RequestInput } from "../../services/client/requests.js";
import { anyImage, noImages } from "../../services/core/images/support.js";
import type { ApplicationSettings, NodeSpec, QueueSpec, Share } from "../../services/core/messages.generated.js";
import { plainQueueSpec } from "../../services/core/queues/tree.js";
import { standInCommand } from "../../services/simulator/stand-in.js";
import type { Random } from "./random.js";

/**
 * Seeded clusters and work. Every request with the `patient` algorithm fits the smallest of these clusters under the
 * tightest of these queues once it is alone there, so work that waits for ever is a bug.
 */

export const users = ["ana", "ben", "cho"] as const;

export function randomNodes(random: Random): Map<string, NodeSpec> {
  const specs = new Map<string, NodeSpec>();
  for (let index = 0, count = random.pick([5, 5, 6]); index < count; index++) {
    const name = `n${index + 1}`;
    const named = index === 2 ? [{ name: "licence", amount: 2 }] : [];
    const cpuMilli = random.pick([4_000, 4_000, 6_000]);
    const capacity = { cpuMilli, memoryMiB: 8_192, gpuMilli: index < 2 || index === 3 ? 2_000 : 0, named };
    const attributes = [{ name: "disk", value: index % 3 === 0 ? "ssd" : "hdd" }];
    specs.set(name, {
      rack: `r${1 + (index % 2)}`,
      pool: index === 3 || index === 4 ? "fast" : "default",
      host: name,
      url: null,
      capacity,
      attributes,
      images: index === 1 ? noImages("runc") : anyImage,
      lacksGateway: false,
    });
  }
  return specs;
}

export const team = { name: "blue", users, groups: [], queues: ["root"] };

export function randomQueues(random: Random): QueueSpec[] {
  const share = (percent: number): Share => ({ percent, absolute: [] });
  const queue = (path: string, mostGuarantee: number): QueueSpec => ({
    ...plainQueueSpec(`root.${path}`),
    guarantee: random.sometimes(0.8, share(random.between(20, mostGuarantee))),
    weight: random.between(1, 3),
    max: random.sometimes(0.3, share(random.pick([75, 90]))),
    order: random.sometimes(0.3, "FIFO"),
    strategy: random.sometimes(0.4, random.pick(["spread", "pack", "defragment"])),
    preemptible: random.sometimes(0.1, false),
    pools: random.some(0.2, [{ pool: "fast", guarantee: share(10), max: share(75), userMax: null }]),
    maxPriority: random.sometimes(0.2, 1),
    maxKillGraceMs: random.sometimes(0.2, 500),
  });
  return [
    { ...queue("default", 25), userMax: random.sometimes(0.3, share(70)) },
    { ...queue("prod", 50), ...random.pick([{}, {}, { order: "FAIR" as const, halfLifeMs: 5_000 }]) },
    { ...queue("lab", 25), halfLifeMs: random.sometimes(0.4, 5_000) },
    { ...queue("lab.train", 50), defaultTimeLimitMs: random.sometimes(0.2, 5_000) },
    ...(random.chance(0.7) ? [{ ...queue("lab.spare", 50), pool: random.sometimes(0.3, "fast") }] : []),
  ];
}

export function randomSettings(random: Random): ApplicationSettings {
  const queue = random.pick(["default", "default", "prod", "prod", "train", "spare"]);
  return completeSettings({ queue, priority: random.pick([0, 0, 1, 5]), tags: random.some(0.3, ["blue"]) });
}

export function randomLaunch(random: Random): LaunchInput {
  const durationMs = random.chance(0.25) ? random.between(4_000, 12_000) : random.between(5, 1_500);
  return {
    command: standInCommand(durationMs, random.chance(0.15) ? 3 : 0),
    killGraceMs: random.pick([0, 300, 2_000]),
    image: random.chance(0.15) ? "registry.example/moving:tag" : null,
  };
}

/** It fills the cluster, so that others must take their guarantee back. */
export function randomGreedyRequest(random: Random, id: string): RequestInput {
  const launch = { command: standInCommand(random.between(8_000, 15_000)), killGraceMs: 300 };
  return { id, count: random.between(6, 12), size: { cpuMilli: 2_000, gpuMilli: random.pick([0, 0, 250]) }, launch };
}

/** One request, or the two of a gang. Each has a launch. */
export function randomRequests(random: Random, id: string): RequestInput[] {
  const tag = random.pick(["web", "db"]);
  const base = {
    id,
    // Only plain work is sure to fit the other pool.
    pool: "default",
    tags: random.some(0.5, [tag]),
    priority: random.pick([0, 0, 2]),
    launch: randomLaunch(random),
    retries: random.pick([0, 1, 2]),
    onNodeLost: random.chance(0.15) ? ("FAIL" as const) : ("RETRY" as const),
    execution: random.chance(0.2) ? ("OPPORTUNISTIC" as const) : ("GUARANTEED" as const),
    timeLimitMs: random.sometimes(0.1, random.between(300, 4_000)),
  };
  if (random.chance(0.2)) {
    const member = { ...base, gang: `gang-${id}`, algorithm: random.pick(["patient", "patient", "strict"]) };
    const size = { cpuMilli: random.pick([500, 1_500]), gpuMilli: random.pick([0, 0, 500]) };
    const maxPerNode = random.sometimes(0.4, 1);
    // Two nodes with GPUs include n2, which runs no images.
    const launch = size.gpuMilli > 0 && maxPerNode !== null ? { ...base.launch, image: null } : base.launch;
    return [
      { ...member, count: 2, size, maxPerNode, launch },
      { ...member, id: `${id}-chief`, launch: randomLaunch(random), size: { cpuMilli: 500 } },
    ];
  }
  const plain = {
    ...base,
    count: random.between(1, 6),
    size: { cpuMilli: random.pick([500, 1_000, 2_000, 4_000]), memoryMiB: random.pick([256, 1_024, 4_096]) },
    algorithm: random.pick(["patient", "patient", "patient", "soft", "strict"]),
    maxRunning: random.sometimes(0.15, 2),
  };
  const namespace = random.pick(["", "all/", "not-self/", "app-tag/blue/"]);
  const scope = random.pick(["NODE", "RACK"]);
  const twist = random.pick<Partial<RequestInput>>([
    { pool: null },
    { pool: null },
    { pool: null },
    { pool: "fast" },
    { size: { ...plain.size, gpuMilli: random.pick([250, 500, 1_000, 2_000]) } },
    { size: { ...plain.size, gpuMilli: random.pick([500, 1_000]) } },
    { size: { ...plain.size, named: [{ name: "licence", amount: 1 }] } },
    { where: random.pick(["disk=ssd", "disk=hdd && rack=r2", "node in (n1, n3)"]) },
    { constraint: `NOTIN,${scope},${namespace}${tag}` },
    { constraint: `CARDINALITY,${scope},${namespace}${tag},0,1` },
    { constraint: `IN,${scope},all/${tag}`, algorithm: random.pick(["soft", "strict"]) },
    { [random.pick(["maxPerNode", "maxPerRack"])]: random.between(1, 2) },
    { prefer: { nodes: [random.pick(["n1", "n2", "n3"])], relax: random.pick(["ANY", "RACK", "NEVER"] as const) } },
  ]);
  // These may leave it only n2, which runs no images.
  const isConfined = twist.where !== undefined || twist.prefer !== undefined;
  return [{ ...plain, ...twist, launch: isConfined ? { ...plain.launch, image: null } : plain.launch }];
}

/** Three steps, each of which waits for the one before in some way. The second may be a gang, or have any other twist. */
export function randomPipeline(random: Random): RequestInput[] {
  const count = random.between(1, 4);
  const step = (id: string): RequestInput => {
    const launch = { command: standInCommand(random.between(5, 1_500), random.chance(0.15) ? 3 : 0) };
    const indexes = random.sometimes(0.15, String(count - 1));
    return { id, count, indexes, size: { cpuMilli: 500 }, launch, retries: random.pick([0, 1]) };
  };
  const wholly = (id: string): Partial<RequestInput> => ({ [random.pick(["after", "afterAny"])]: [id] });
  if (random.chance(0.25)) {
    const gang = randomRequests(random, "b").map((request) => ({ ...request, after: ["a"] }));
    return [step("a"), ...gang, { ...step("c"), ...wholly("b") }];
  }
  const following = (id: string): Partial<RequestInput> => (random.chance(0.6) ? { afterEach: [id] } : wholly(id));
  return [step("a"), { ...step("b"), ...following("a") }, { ...step("c"), ...following("b") }];
}

/** What a job waits for before it begins. Mostly that is nothing. */
export function randomBeginning(random: Random, jobs: readonly string[], wallMs: number): Partial<ApplicationSettings> {
  if (random.chance(0.7)) return {};
  if (random.chance(0.25)) return { schedule: "* * * * *", overlap: random.pick(["SKIP", "ALLOW"] as const) };
  if (random.chance(0.4) || jobs.length === 0) return { beginAtMs: wallMs + random.between(0, 8_000) };
  return { [random.pick(["after", "afterAny"])]: [random.pick(jobs)] };
}
