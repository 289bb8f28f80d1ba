/** The verifier's own reading of who may take what back. Use counts as it will be after the earlier preemptions. */

import {
  type Account,
  type Container,
  type LiveRequest,
  type Model,
  type Node,
  type Preemption,
  type Spot,
  type Tally,
  tally,
  Violation,
} from "./model.js";
import { guaranteeOf, isPreemptible, limitOf } from "./queues.js";

/** Guarantees are computed in floating point. A sum within these of one is taken in the scheduler's favour. */
const [surelyAbove, perhapsAbove] = [1 + 1e-8, 1 + 1e-10];

export function checkPreemption(model: Model, preemption: Preemption): void {
  const { id, request, spots, victims } = preemption;
  const fail = (problem: string): never => {
    throw new Violation("preemption", `preemption ${id} for ${request.application.id}/${request.spec.id} ${problem}`);
  };
  const stray = spots.find(({ node }) => node.pool !== request.pool);
  if (stray !== undefined) fail(`holds room on ${stray.node.name}, which is in another pool`);
  // Format 1 neither logged what became of a withdrawn preemption's victims, nor judged by the short resources.
  if (model.format === 1) return;
  for (const victim of victims) {
    const problem = whyNoVictim(model, victim, request);
    if (problem !== null) fail(`takes container ${victim.id}, which ${problem}`);
  }
  const isLeft = (member: Container): boolean =>
    member.guaranteed && !member.stopping && member.warnedBy === null && !victims.has(member);
  for (const gang of new Set([...victims].map((victim) => victim.request.gang))) {
    const left = gang?.flatMap(({ containers }) => [...containers.values()]).find(isLeft);
    if (left !== undefined) fail(`takes part of a gang, and leaves container ${left.id}`);
  }
  const short = shortFor(model, preemption);
  // Parts of GPUs can leave no device with room although the sum fits.
  const readings = mayLackDevice(preemption) ? [short, new Set([...short, "gpu"])] : [short];
  const problems = readings.map((reading) => whyNoRight(model, preemption, reading));
  if (!problems.includes(null)) fail(problems[0] as string);
}

function whyNoVictim(model: Model, victim: Container, request: LiveRequest): string | null {
  const { application, pool } = victim.request;
  if (!victim.guaranteed) return "is opportunistic";
  if (victim.warnedBy !== null) return "is warned already";
  if (pool !== request.pool) return `is in another pool, ${pool.name}`;
  if (application.queue === request.application.queue) return "is of the same queue";
  if (!isPreemptible(model, application.queue)) return "is of a queue that is not preemptible";
  return null;
}

function whyNoRight(model: Model, { request, spots, victims }: Preemption, short: ReadonlySet<string>): string | null {
  const { pool } = request;
  const claim = sumOf(spots);
  const freed = new Map<Account, Tally<string>>();
  for (const victim of victims) {
    for (const queue of queuesOf(victim.request)) freed.set(queue, sumOf([victim], freed.get(queue)));
  }
  const passes = (queue: Account, resource: string, more: number, margin: number): boolean =>
    useOf(queue, resource) - (freed.get(queue)?.get(resource) ?? 0) + more >
    guaranteeOf(model, pool, queue.lineage, resource) * margin;
  const borrowedIn = (queues: readonly Account[]): string[] =>
    [...claim].flatMap(([resource, amount]) =>
      queues.some((queue) => passes(queue, resource, amount, surelyAbove)) ? [resource] : [],
    );
  const claimants = queuesOf(request);
  const own = claimants.slice(0, 1);

  if (victims.size === 0) {
    const part = (resource: string): number => (claim.get(resource) ?? 0) / (pool.size.get(resource) ?? 0);
    const largest = Math.max(...[...claim.keys()].map(part));
    const resource = borrowedIn(own).find((each) => part(each) >= largest);
    return resource === undefined ? null : `takes its queue past the guarantee in ${resource}`;
  }
  for (const members of takenWhole(victims)) {
    const { id, request: lent } = members[0] as Container;
    const size = sumOf(members);
    const lenders = queuesOf(lent).filter((queue) => !claimants.includes(queue));
    const isLent = (resource: string): boolean =>
      lenders.every((queue) => passes(queue, resource, size.get(resource) ?? 0, perhapsAbove));
    const borrowed = borrowedIn([...own, ...claimants.filter((queue) => !queuesOf(lent).includes(queue))]);
    const held = [...size.keys()];
    let judged = held.filter((resource) => short.has(resource));
    if (borrowed.length === 0 && judged.length === 0) judged = held;
    if (borrowed.length > 0) {
      const { lineage } = own[0] as Account;
      const tooLarge = judged.find(
        (each) => (claim.get(each) ?? 0) > guaranteeOf(model, pool, lineage, each) * surelyAbove,
      );
      if (judged.some(isDevice)) judged = judged.filter(isDevice);
      const past = judged.length === 0 ? borrowed[0] : (tooLarge ?? judged.find((each) => borrowed.includes(each)));
      if (past !== undefined) return `takes its queue past the guarantee in ${past}`;
      const device = held.find((resource) => isDevice(resource) && !isLent(resource));
      if (device !== undefined) return `borrows ${borrowed[0]}, and takes the guaranteed ${device} of container ${id}`;
    }
    if (!judged.some(isLent)) return `takes container ${id}, whose ${judged[0]} is within its queue's guarantee`;
  }
  return null;
}

/** What the room lacks while the victims stay: on its nodes, or under a limit. */
function shortFor(model: Model, { request, spots }: Preemption): Set<string> {
  const short = new Set<string>();
  const byNode = new Map<Node, Tally<string>>();
  for (const spot of spots) byNode.set(spot.node, sumOf([spot], byNode.get(spot.node)));
  for (const [node, size] of byNode) {
    for (const [resource, amount] of size) {
      if (useOf(node, resource) + amount > (node.capacity.get(resource) ?? 0)) short.add(resource);
    }
  }
  for (const [resource, amount] of sumOf(spots)) {
    for (const account of request.accounts) {
      const most = limitOf(model, request.pool, account, resource) ?? Infinity;
      if (useOf(account, resource) + amount > most * perhapsAbove) short.add(resource);
    }
  }
  return short;
}

function mayLackDevice({ spots }: Preemption): boolean {
  const isPart = ({ request }: Spot): boolean => request.spec.size.gpuMilli % 1000 !== 0;
  const nodes = new Set(spots.flatMap(({ request, node }) => (request.spec.size.gpuMilli > 0 ? [node] : [])));
  return (
    spots.some(isPart) ||
    [...nodes].some(
      (node) => node.containers.some(isPart) || [...node.preemptions].some((other) => other.spots.some(isPart)),
    )
  );
}

/** Each gang's members, and one container of each other request, which stands for its like. */
function takenWhole(victims: ReadonlySet<Container>): Container[][] {
  const units = new Map<object, Container[]>();
  for (const victim of victims) {
    const { gang } = victim.request;
    if (gang === null) units.set(victim.request, [victim]);
    else units.get(gang)?.push(victim) ?? units.set(gang, [victim]);
  }
  return [...units.values()];
}

/** From the leaf upwards. */
function queuesOf({ accounts }: LiveRequest): Account[] {
  return accounts.filter(({ limit }) => limit === "max");
}

function useOf({ used, ahead }: Account | Node, resource: string): number {
  return (used.get(resource) ?? 0) + (ahead.get(resource) ?? 0);
}

function sumOf(spots: readonly Spot[], sum: Tally<string> = new Map()): Tally<string> {
  for (const { request } of spots) for (const [resource, amount] of request.size) tally(sum, resource, amount);
  return sum;
}

function isDevice(resource: string): boolean {
  return resource !== "cpu" && resource !== "memory";
}
