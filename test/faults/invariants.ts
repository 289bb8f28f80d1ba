import { probeIntervalMs } from "../../services/committer/settings.js";
import type { Event, StartOrder } from "../../services/core/messages.generated.js";
import type { Amounts } from "../../services/core/model/amounts.js";
import { isLocalContainer } from "../../services/core/model/ids.js";
import type { State } from "../../services/core/model/state.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import type { FaultyCluster } from "./faulty-cluster.js";
import { dumpState } from "./oracle.js";
import { Takeovers } from "./takeovers.js";
import { check } from "./world.js";

/** The checks that need more than the log: they compare it with what the machines really did. */
export function watchInvariants(cluster: FaultyCluster): void {
  const { world, broker, oracle, machines, users, settings } = cluster;
  const silences = new Map(machines.map(({ name }) => [name, { heardMs: 0, longestMs: 0 }]));
  const silenceOf = (name: string): { heardMs: number; longestMs: number } | undefined => {
    const silence = silences.get(name);
    if (silence) silence.longestMs = Math.max(silence.longestMs, broker.vouchedMs - silence.heardMs);
    return silence;
  };

  // An operator who forgets a node vouches that it is dead.
  const forgotten = new Set<string>();
  const checkIsOnlyCopy = (order: StartOrder): void => {
    if (order.onCutOff !== "PAUSE" || !users.jobs.includes(order.application)) return;
    const copies = machines.flatMap((machine) =>
      [...machine.running.values()]
        .filter(
          ({ application, request, index }) =>
            application === order.application && request === order.request && index === order.index,
        )
        .filter(
          ({ container }) =>
            !machine.paused.has(container) && machine.hasWatched(container) && !forgotten.has(machine.name),
        )
        .map(({ container }) => `${container} on ${machine.name}`),
    );
    check(copies.length <= 1, "two copies of a job never run at once", () => copies.join(" and "));
  };
  for (const machine of machines) machine.onRuns = checkIsOnlyCopy;

  const takeovers = new Takeovers(world);
  broker.onStored = (message, sender) => {
    takeovers.stored(message, sender);
    if (sender.name.startsWith("committer")) return oracle.published(message);
    if (message.topic !== "heartbeats") return;
    // An agent that waits to take the name of its former self does not speak for that one.
    const node = oracle.state.nodes.get(sender.name);
    if (node?.lostSinceMs === null && node.incarnation !== codecs.Heartbeat.decode(message.value).incarnation) return;
    const silence = silenceOf(sender.name);
    if (silence) silence.heardMs = broker.vouchedMs;
  };
  oracle.onEvent = (event: Event, writer) => {
    if (event.type === "EpochStarted") takeovers.claimed(writer, oracle.state.epoch);
    users.logged(event);
    if (event.type === "AttemptStarted" && event.team !== null) world.note("attempt through a team", event.application);
    if (event.type === "NodeForgotten") forgotten.add(event.node);
    const { state } = oracle;
    check(state.clockMs <= world.nowMs, "the cluster's clock never runs ahead", () => `it shows ${state.clockMs} ms`);
    if (event.type === "NodeLost" && event.message.includes("was silent")) {
      // Silence is measured in whole rounds of markers.
      const { longestMs = 0 } = silenceOf(event.node) ?? {};
      const silent = longestMs >= settings.nodeTimeoutMs - 3 * probeIntervalMs;
      check(silent, "only a silent node expires", () => `${event.node} was silent for ${longestMs} ms at most`);
    } else if (event.type === "ContainerEnded") {
      const { node, launch } = state.containers.get(event.container) ?? {};
      const runs = machines.some(({ name, running }) => name === node?.name && running.has(event.container));
      const repaired = event.message.includes("no longer holds it") && !isLocalContainer(event.container);
      check(!repaired, "no report of an end is lost", () => JSON.stringify(event));
      const overtaken = isLocalContainer(event.container) && (launch === null || event.reason === "NODE_LOST");
      check(!runs || overtaken, "room is freed only after its process has ended", () => JSON.stringify(event));
    }
  };
}

/** What has yet to happen before the cluster is at rest. */
export function unfinished({ oracle, users, masters, machines, committers, allocators }: FaultyCluster): string[] {
  const { state } = oracle;
  const waiting = [...state.applications.values()].map(({ id, live, waiting }) => {
    const open = [...waiting].map(({ spec, open, wait }) => `${open} of ${spec.id} (${wait?.message ?? "no reason"})`);
    return `${id} holds ${live} and waits for [${open.join(", ")}]`;
  });
  const followers = [...committers, ...allocators].map((host) => host.state);
  return [
    ...waiting,
    ...users.outstanding.map((call) => `the call of ${call} is lost`),
    ...masters.flatMap(({ application, done }) => (done ? [] : `the master of ${application} runs on`)),
    ...machines.flatMap(({ name, process, agent, running }) => {
      const node = state.nodes.get(name);
      const joined = process.reachable && agent.joined && node?.lostSinceMs === null && node.drain === null;
      if (running.size + agent.containers.size > 0) return `${name} holds ${[...agent.containers.keys()]}`;
      return joined && agent.idle ? [] : `${name} is not back`;
    }),
    ...(followers.every((own) => own?.revision === state.revision) ? [] : ["a follower is behind"]),
    ...([...committers, ...allocators].every(({ process }) => process.reachable) ? [] : ["a service is away"]),
    ...(committers.filter(({ leading }) => leading).length === 1 ? [] : ["there is not exactly one leader"]),
    ...(allocators.every(({ idle }) => idle) ? [] : ["an allocator is still busy"]),
  ];
}

/** Checks that a cluster at rest holds no resources, and that every state equals a replay. */
export function checkNothingLeft({ oracle, committers, allocators }: FaultyCluster): void {
  const states = [...committers, ...allocators].map(({ process, state }) => [process.name, state] as const);
  for (const [name, state] of states) {
    if (state === null) continue;
    const left = Object.entries(leftoversOf(state)).flatMap(([what, count]) => (count === 0 ? [] : what));
    check(left.length === 0, "nothing leaks", () => `${name} keeps ${left.join(", ")}`);
    oracle.compare(name, state.revision, dumpState(state));
  }
}

function leftoversOf(state: State): Record<string, number> {
  const sum = <Item>(items: Iterable<Item>, count: (item: Item) => number): number =>
    [...items].reduce((total, item) => total + Math.abs(count(item)), 0);
  const amount = ({ cpuMilli, memoryMiB, gpuMilli, named }: Amounts): number =>
    sum([cpuMilli, memoryMiB, gpuMilli, ...(named?.values() ?? [])], Number);
  const nodes = [...state.nodes.values()];
  const queues = [...state.queues.values()];
  return {
    containers: state.containers.size + sum(nodes, (node) => node.containers.size + node.queued),
    "room on nodes": sum(nodes, (node) => amount(node.used) + amount(node.opportunistic) + sum(node.devices, Number)),
    "use of queues": sum(queues, (queue) => queue.applications),
    "use of pools": sum(state.pools.values(), (pool) => amount(pool.used) + pool.accounts.size),
    "removed queues": sum(queues, (queue) => Number(queue.removed)),
    tags: state.requestsByTag.size + state.tagCounters.size,
    guards: sum([...nodes, ...state.racks.values()], ({ guards }) => guards?.size ?? 0),
    preemptions: state.preemptions.size + sum(nodes, (node) => node.preemptions.length),
    "a reservation": state.reservations.size,
  };
}
