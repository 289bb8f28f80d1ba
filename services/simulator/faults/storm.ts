import type { CommitterHost } from "./committer-host.js";
import type { FaultyCluster } from "./faulty-cluster.js";
import { MasterHost } from "./master-host.js";
import type { Restartable } from "./process.js";
import { inventQueues } from "./workload.js";

/** Work arrives and faults strike until then. */
export const stormMs = 20_000;

/** With the time that its news takes to get round. */
export const longestFaultMs = 20_000;

export function planWork(cluster: FaultyCluster): void {
  const { world, users, machines, masters } = cluster;
  const { dice } = world;
  const times = (most: number, action: () => void, least = 0): void => {
    for (let left = dice.between(least, most); left > 0; left--) world.after(dice.between(500, stormMs - 1), action);
  };
  const node = (): string => dice.pick(machines).name;
  users.admin({ type: "ApplyQueues", queues: inventQueues(dice) });
  times(10, () => users.submit(), 2);
  if (dice.chance(0.4)) world.after(dice.between(500, stormMs / 2), () => users.submit({ greedy: true }));
  times(2, () => users.admin({ type: "ApplyQueues", queues: inventQueues(dice) }));
  times(2, () => {
    const application = dice.pick([...users.jobs, `job${users.jobs.length + 1}`, "master1"]);
    users.admin({ type: "Kill", application, asOwner: false });
  });
  times(2, () => {
    const drained = node();
    users.admin({ type: "Drain", node: drained, deadlineMs: dice.sometimes(0.7, dice.between(0, 3_000)) });
    world.after(dice.between(100, 6_000), () => users.admin({ type: "Undrain", node: drained }));
  });
  if (dice.chance(0.1)) times(1, () => users.admin({ type: "ForgetNode", node: node() }), 1);
  for (let left = dice.between(0, 2); left > 0; left--) {
    const start = (): unknown => masters.push(new MasterHost(cluster, `master${masters.length + 1}`, machines));
    world.after(dice.between(500, stormMs / 2), start);
  }
}

/** Each seed has its own few kinds of fault: a run with all of them at once would seldom get deep into anything. */
export function planFaults(cluster: FaultyCluster): void {
  const { world } = cluster;
  const { dice } = world;
  world.odds = { late: dice.pick([0, 0.002, 0.02]), lostAcknowledgement: dice.pick([0, 0.01, 0.08]) };
  const kinds = dice.some(0.4, Object.entries(faultsOf(cluster)));
  for (let left = kinds.length > 0 ? dice.between(2, 12) : 0; left > 0; left--) {
    const [name, strike] = dice.pick(kinds);
    world.after(dice.between(1_000, stormMs - 1), () => strike((detail) => world.fault(name, detail)));
  }
}

/** No new fault strikes from now on. Those under way run their course. */
export function heal({ world, committers, masters }: FaultyCluster): void {
  world.odds = { late: 0, lostAcknowledgement: 0 };
  for (const committer of committers) committer.skewMs = 0;
  for (const master of masters) master.windingUp = true;
}

type Fault = (note: (detail: unknown) => void) => void;

function faultsOf(cluster: FaultyCluster): Record<string, Fault> {
  const { world, broker, store, groups, committers, allocators, machines, masters } = cluster;
  const { dice } = world;
  const lengthMs = (): number =>
    world.troubleFor(dice.chance(0.5) ? dice.between(10, 1_500) : dice.between(1_500, 12_000));
  const leader = (): CommitterHost =>
    committers.find(({ process }) => process === groups.leader) ?? dice.pick(committers);

  const strike =
    (targets: () => readonly Restartable[], act: (target: Restartable, durationMs: number) => void): Fault =>
    (note) => {
      const candidates = targets();
      if (candidates.length === 0) return;
      const target = dice.pick(candidates);
      const { process } = target;
      const now = (): void => {
        if (world.nowMs >= stormMs || target.process !== process || !process.alive) return;
        const durationMs = lengthMs();
        note({ name: process.name, durationMs });
        act(target, durationMs);
      };
      if (dice.chance(0.25)) now();
      else process.ambush(dice.between(1, 6), now);
    };
  const crash = (target: Restartable, durationMs: number): void => {
    target.process.alive = false;
    world.after(durationMs, () => target.start());
  };
  const pause = ({ process }: Restartable, durationMs: number): void => process.pause(durationMs);
  const cutOff = ({ process }: Restartable, durationMs: number): void => {
    process.cutUntilMs = Math.max(process.cutUntilMs, world.nowMs + durationMs);
  };
  const failSends = ({ process }: Restartable, durationMs: number): void => {
    process.sendsFailUntilMs = world.nowMs + durationMs;
  };
  const fillBuffer = ({ process }: Restartable, durationMs: number): void => {
    process.fullBuffer = { untilMs: world.nowMs + durationMs, roomBytes: dice.pick([0, 200, 2_000]) };
  };
  const senders = (): Restartable[] => [
    dice.pick<Restartable>([leader(), leader(), dice.pick(allocators), dice.pick(machines)]),
  ];
  const anyone = (): Restartable[] => [...committers, ...allocators, ...machines, ...masters];

  return {
    "crash of the leader": strike(() => [leader()], crash),
    "pause of the leader": strike(() => [leader()], pause),
    "leader cut off": strike(() => [leader()], cutOff),
    "crash of a committer": strike(() => committers, crash),
    "crash of an allocator": strike(() => allocators, crash),
    "crash of an agent": strike(() => machines, crash),
    "crash of a master": strike(() => masters, crash),
    "node cut off": strike(() => machines, cutOff),
    pause: strike(anyone, pause),
    "cut off": strike(anyone, cutOff),
    "failing sends": strike(senders, failSends),
    "full buffer": strike(senders, fillBuffer),
    "needless election": (note) => {
      note(groups.leader?.name);
      groups.depose();
    },
    "rival master": (note) => {
      for (const master of dice.some(0.5, masters)) {
        note(master.application);
        master.startRival();
      }
    },
    "broker outage": (note) => {
      const durationMs = 2_000 + lengthMs();
      note(durationMs);
      broker.fail(durationMs);
    },
    "store outage": (note) => {
      store.downUntilMs = Math.max(store.downUntilMs, world.nowMs + lengthMs());
      note({ untilMs: store.downUntilMs });
    },
    "jump of the wall clock": (note) => {
      const committer = leader();
      committer.skewMs = dice.pick([-1, 1]) * dice.pick([30_000, 1_800_000, 86_400_000]);
      note({ name: committer.process.name, skewMs: committer.skewMs });
    },
    "power cut": (note) => {
      const machine = dice.pick(machines);
      const wiped = dice.chance(0.5);
      note({ name: machine.name, wiped });
      machine.powerOff({ wiped });
      crash(machine, lengthMs());
    },
    "node described anew": (note) => {
      const machine = dice.pick(machines);
      const capacity = { ...machine.spec.capacity, cpuMilli: dice.pick([4_000, 6_000, 8_000]) };
      machine.spec = { ...machine.spec, capacity };
      note({ name: machine.name, capacity });
      crash(machine, dice.between(10, 500));
    },
    "failed health check": (note) => {
      const machine = dice.pick(machines);
      note(machine.name);
      machine.setHealth("the disk is full");
      world.after(lengthMs(), () => machine.setHealth(null));
    },
    "most nodes cut off": (note) => {
      const durationMs = lengthMs();
      note(durationMs);
      for (const machine of dice.some(0.9, machines)) cutOff(machine, durationMs);
    },
  };
}
