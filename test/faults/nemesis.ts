import type { CommitterHost } from "./committer-host.js";
import type { FaultyCluster } from "./faulty-cluster.js";
import { MasterHost } from "./master-host.js";
import type { Restartable } from "./process.js";
import { randomQueues, team } from "./workload.js";

/** The nemesis: it schedules the work and the faults of one seed, and ends the faults when their phase is over. */

/** Work arrives and faults are injected until then. */
export const faultPhaseMs = 20_000;

export function planWork(cluster: FaultyCluster): void {
  const { world, users, machines, masters } = cluster;
  const { random } = world;
  const times = (most: number, action: () => void, least = 0): void => {
    for (let left = random.between(least, most); left > 0; left--)
      world.after(random.between(500, faultPhaseMs - 1), action);
  };
  const node = (): string => random.pick(machines).name;
  users.admin({ type: "ApplyQueues", queues: randomQueues(random) });
  if (random.chance(0.4)) users.admin({ type: "SetTeam", team, bus: "faulty", from: 0 });
  times(10, () => users.submit(), 2);
  times(8, () => users.change());
  if (random.chance(0.4)) world.after(random.between(500, faultPhaseMs / 2), () => users.submit({ greedy: true }));
  times(2, () => users.admin({ type: "ApplyQueues", queues: randomQueues(random) }));
  times(2, () => {
    const application = random.pick([...users.jobs, `job${users.jobs.length + 1}`, "master1"]);
    users.admin({ type: "Kill", application, asOwner: false, force: random.chance(0.3) });
  });
  times(2, () => {
    const drained = node();
    users.admin({ type: "Drain", node: drained, deadlineMs: random.sometimes(0.7, random.between(0, 3_000)) });
    world.after(random.between(100, 6_000), () => users.admin({ type: "Undrain", node: drained }));
  });
  times(1, () => {
    const access = {
      kind: "EXPORT",
      user: "op",
      tokenId: null,
      application: null,
      address: "",
      detail: "",
      unrecorded: 0,
    } as const;
    users.admin({ type: "RecordAccess", access });
  });
  if (random.chance(0.1)) times(1, () => users.admin({ type: "ForgetNode", node: node() }), 1);
  for (let left = random.between(0, 2); left > 0; left--) {
    const start = (): unknown => masters.push(new MasterHost(cluster, `master${masters.length + 1}`, machines));
    world.after(random.between(500, faultPhaseMs / 2), start);
  }
}

/**
 * Swarm testing: each seed enables only a few kinds of fault, since a run with all of them at once would seldom get
 * deep into anything.
 */
export function planFaults(cluster: FaultyCluster): void {
  const { world } = cluster;
  const { random } = world;
  world.probabilities = { late: random.pick([0, 0.002, 0.02]), lostAcknowledgement: random.pick([0, 0.01, 0.08]) };
  const kinds = random.some(0.4, Object.entries(faultsOf(cluster)));
  for (let left = kinds.length > 0 ? random.between(2, 12) : 0; left > 0; left--) {
    const [name, fault] = random.pick(kinds);
    world.after(random.between(1_000, faultPhaseMs - 1), () => fault((detail) => world.fault(name, detail)));
  }
}

/** No fault is injected from now on. Those under way run their course. */
export function heal({ world, committers, masters }: FaultyCluster): void {
  world.probabilities = { late: 0, lostAcknowledgement: 0 };
  for (const committer of committers) committer.skewMs = 0;
  for (const master of masters) master.finishing = true;
}

type Fault = (note: (detail: unknown) => void) => void;

function faultsOf(cluster: FaultyCluster): Record<string, Fault> {
  const { world, broker, store, oracle, committers, allocators, machines, masters } = cluster;
  const { random } = world;
  const lengthMs = (): number =>
    world.markFaultyFor(random.chance(0.5) ? random.between(10, 1_500) : random.between(1_500, 12_000));
  const leader = (): CommitterHost =>
    committers.find(({ process }) => process.name === oracle.leader) ?? random.pick(committers);

  const inject =
    (targets: () => readonly Restartable[], act: (target: Restartable, durationMs: number) => void): Fault =>
    (note) => {
      const candidates = targets();
      if (candidates.length === 0) return;
      const target = random.pick(candidates);
      const { process } = target;
      const now = (): void => {
        if (world.nowMs >= faultPhaseMs || target.process !== process || !process.alive) return;
        const durationMs = lengthMs();
        note({ name: process.name, durationMs });
        act(target, durationMs);
      };
      if (random.chance(0.25)) now();
      else process.setFailpoint(random.between(1, 6), now);
    };
  const crash = (target: Restartable, durationMs: number): void => {
    target.process.alive = false;
    world.after(durationMs, () => target.start());
  };
  const pause = ({ process }: Restartable, durationMs: number): void => process.pause(durationMs);
  const partition = ({ process }: Restartable, durationMs: number): void => {
    process.partitionedUntilMs = Math.max(process.partitionedUntilMs, world.nowMs + durationMs);
  };
  const failSends = ({ process }: Restartable, durationMs: number): void => {
    process.sendsFailUntilMs = world.nowMs + durationMs;
  };
  const fillBuffer = ({ process }: Restartable, durationMs: number): void => {
    process.fullBuffer = { untilMs: world.nowMs + durationMs, roomBytes: random.pick([0, 200, 2_000]) };
  };
  /** Each strike returns the time until the next. */
  const repeatedly = (strike: () => number, left = random.between(2, 6)): void => {
    if (left > 0 && world.nowMs < faultPhaseMs) world.after(strike(), () => repeatedly(strike, left - 1));
  };
  const senders = (): Restartable[] => [
    random.pick<Restartable>([leader(), leader(), random.pick(allocators), random.pick(machines)]),
  ];
  const anyone = (): Restartable[] => [...committers, ...allocators, ...machines, ...masters];

  return {
    "crash of the leader": inject(() => [leader()], crash),
    "pause of the leader": inject(() => [leader()], pause),
    "partition of the leader": inject(() => [leader()], partition),
    "crash of a committer": inject(() => committers, crash),
    "crash of an allocator": inject(() => allocators, crash),
    "crash of an agent": inject(() => machines, crash),
    "crash of a master": inject(() => masters, crash),
    "partition of a node": inject(() => machines, partition),
    pause: inject(anyone, pause),
    partition: inject(anyone, partition),
    "failing sends": inject(senders, failSends),
    "full buffer": inject(senders, fillBuffer),
    "stalls of every leader": (note) =>
      repeatedly(() => {
        const [{ process }, durationMs] = [leader(), world.markFaultyFor(random.between(1_300, 3_000))];
        note({ name: process.name, durationMs });
        process.pause(durationMs);
        return durationMs + random.between(200, 1_000);
      }),
    "slow broker": (note) =>
      repeatedly(() => {
        const durationMs = world.markFaultyFor(random.between(300, 2_500));
        note(durationMs);
        broker.fail(durationMs);
        return durationMs + random.between(120, 300);
      }),
    "rival master": (note) => {
      for (const master of random.some(0.5, masters)) {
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
      committer.skewMs = random.pick([-1, 1]) * random.pick([30_000, 1_800_000, 86_400_000]);
      note({ name: committer.process.name, skewMs: committer.skewMs });
    },
    "power cut": (note) => {
      const machine = random.pick(machines);
      const wiped = random.chance(0.5);
      note({ name: machine.name, wiped });
      machine.powerOff({ wiped });
      crash(machine, lengthMs());
    },
    "changed capacity": (note) => {
      const machine = random.pick(machines);
      const capacity = { ...machine.spec.capacity, cpuMilli: random.pick([4_000, 6_000, 8_000]) };
      machine.spec = { ...machine.spec, capacity };
      note({ name: machine.name, capacity });
      crash(machine, random.between(10, 500));
    },
    "failed health check": (note) => {
      const machine = random.pick(machines);
      note(machine.name);
      machine.setHealth("the disk is full");
      world.after(lengthMs(), () => machine.setHealth(null));
    },
    "partition of most nodes": (note) => {
      const durationMs = lengthMs();
      note(durationMs);
      for (const machine of random.some(0.9, machines)) partition(machine, durationMs);
    },
  };
}
