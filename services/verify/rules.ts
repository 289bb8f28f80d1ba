import type { Constraint, Target } from "../core/expressions/syntax.js";
import { satisfies } from "../core/expressions/where.js";
import type { Launch } from "../core/messages.generated.js";
import { unsupportedBy } from "../core/orders/agent-version.js";
import { runsImage } from "./images.js";
import { type Application, type Container, carriersIn, type Model, type Place, Violation } from "./model.js";
import { limitOf } from "./queues.js";

/** What a grant or a promotion must keep. Each check sees the model as it is just before the container counts. */

/** A percentage of the cluster is computed in floating point. */
const rounding = 1 + 1e-12;

export function checkGrant(model: Model, container: Container): void {
  const { request, node } = container;
  const { spec, where, constraint } = request;
  checkNodeState(container);
  checkAgent(container, spec.launch);
  if (where !== null && !satisfies(where, node.attributes)) fail("where", container, `fails \`${spec.where}\``);
  if (!isPreferred(model, container)) fail("preference", container, "is not in a place that its request allows");
  if (request.application.avoided.has(node.name)) fail("avoided", container, "is on a node that its master avoids");
  if (node.failingFor.has(request.application.user)) {
    fail("node", container, "is on a node that is set aside for failing its user's work");
  }
  if (request.containers.size >= (spec.maxRunning ?? Infinity)) {
    fail("maxRunning", container, `passes its maxRunning of ${spec.maxRunning}`);
  }
  if (spec.algorithm !== "soft") {
    if ((node.spread.get(request) ?? 0) >= (spec.maxPerNode ?? Infinity)) {
      fail("constraint", container, `passes its maxPerNode of ${spec.maxPerNode}`);
    }
    if ((node.rack.spread.get(request) ?? 0) >= (spec.maxPerRack ?? Infinity)) {
      fail("constraint", container, `passes its maxPerRack of ${spec.maxPerRack}`);
    }
  }
  if (constraint !== null && !holds(model, constraint, container, false, null)) {
    fail("constraint", container, `breaks \`${spec.constraint}\``);
  }
  if (container.guaranteed) checkGuarantee(model, container);
  else checkCapacity(container);
}

/** What an order format lacks is a fact of the schemas, so the scheduler and the verifier share the table. */
export function checkAgent(container: Container, launch: Launch | null): void {
  const lost = unsupportedBy(container.node.orderFormat, { ...container.request.spec, launch });
  if (lost !== null) fail("version", container, `needs ${lost}, which its node's agent cannot read`);
  if (launch?.image && !runsImage(container, launch)) fail("image", container, "has an image that its node cannot run");
  if (launch?.upload.length && container.node.lacksGateway)
    fail("upload", container, "has an upload, and its node has no gateway");
}

export function checkPromotion(model: Model, container: Container): void {
  if (!container.promoting) fail("demand", container, "is promoted, which nobody asked for");
  checkNodeState(container);
  checkGuarantee(model, container);
}

export function fail(rule: string, { id, request, node }: Container, problem: string): never {
  throw new Violation(
    rule,
    `container ${id} of ${request.application.id}/${request.spec.id} on ${node.name} ${problem}`,
  );
}

function checkNodeState(container: Container): void {
  const { lost, drained } = container.node;
  if (lost || drained) fail("node", container, `is on a node that is ${lost ? "lost" : "drained"}`);
  const [own, nodes] = [container.request.pool, container.node.pool];
  if (own !== nodes) fail("pool", container, `is in pool ${nodes.name}, and its request in ${own.name}`);
}

function checkGuarantee(model: Model, container: Container): void {
  checkCapacity(container);
  checkDevices(container);
  checkQueueLimits(model, container);
  checkNeighbours(model, container);
}

/** An opportunistic container needs only a node that is large enough. */
function checkCapacity(container: Container): void {
  const { request, node, guaranteed } = container;
  for (const [resource, amount] of request.size) {
    const used = amount + (guaranteed ? (node.used.get(resource) ?? 0) : 0);
    const capacity = node.capacity.get(resource) ?? 0;
    if (used > capacity) fail("capacity", container, `takes the node's ${resource} to ${used} of ${capacity}`);
  }
}

function checkDevices(container: Container): void {
  const { gpus, node } = container;
  const { gpuMilli } = container.request.spec.size;
  const needed = Math.ceil(gpuMilli / 1000);
  if (gpus.length !== needed) fail("devices", container, `has ${gpus.length} GPU devices and needs ${needed}`);
  for (const [i, gpu] of gpus.entries()) {
    if (gpus.indexOf(gpu) !== i) fail("devices", container, `has GPU ${gpu} twice`);
    if (gpu < 0 || gpu * 1000 >= (node.capacity.get("gpu") ?? 0)) {
      fail("devices", container, `has GPU ${gpu}, which is not there`);
    }
    if ((node.devices.get(gpu) ?? 0) + Math.min(gpuMilli, 1000) > 1000)
      fail("devices", container, `overfills GPU ${gpu}`);
  }
}

function checkQueueLimits(model: Model, container: Container): void {
  const { application, pool, accounts, size } = container.request;
  for (const account of accounts) {
    const { path, limit, used } = account;
    for (const [resource, amount] of size) {
      const most = limitOf(model, pool, account, resource);
      if (most === null) break;
      const total = (used.get(resource) ?? 0) + amount;
      if (total <= most * rounding) continue;
      const whose = limit === "max" ? `queue ${path}` : `${application.user} in queue ${path}`;
      fail(limit, container, `takes the ${resource} of ${whose} to ${total}, past the ${limit} of ${most}`);
    }
  }
}

function isPreferred(model: Model, { request, node }: Container): boolean {
  const { prefer } = request.spec;
  if (prefer === null || prefer.relax === "ANY") return true;
  if (prefer.nodes.includes(node.name) || prefer.racks.includes(node.rackName)) return true;
  return prefer.relax === "RACK" && prefer.nodes.some((name) => model.nodes.get(name)?.rack === node.rack);
}

/** A newcomer may not turn a running container's hard constraint from true to false. */
function checkNeighbours(model: Model, newcomer: Container): void {
  for (const { constrained } of [newcomer.node, newcomer.node.rack]) {
    for (const tag of constrained.size === 0 ? [] : newcomer.request.tags) {
      for (const other of constrained.get(tag) ?? []) {
        const { constraint, application, spec } = other.request;
        if (constraint === null || holds(model, constraint, other, true, newcomer)) continue;
        if (!holds(model, constraint, other, true, null)) continue;
        fail("constraint", newcomer, `breaks \`${spec.constraint}\` of container ${other.id} of ${application.id}`);
      }
    }
  }
}

/** `counted` says whether the model counts the subject already. It never counts the newcomer. */
function holds(
  model: Model,
  rule: Constraint,
  subject: Container,
  counted: boolean,
  newcomer: Container | null,
): boolean {
  if (rule.type === "attribute") return satisfies(rule.expression, subject.node.attributes);
  if (rule.type !== "range") {
    const each = (operand: Constraint): boolean => holds(model, operand, subject, counted, newcomer);
    return rule.type === "and" ? rule.operands.every(each) : rule.operands.some(each);
  }
  const own = subject.request.application;
  const placeOf = ({ node }: Container): Place => (rule.scope === "NODE" ? node : node.rack);
  return rule.targets.every((target) => {
    const carries = ({ request }: Container): boolean =>
      request.tags.includes(target.tag) && inNamespace(target, own, request.application);
    const othersIn = (place: Place): number => countIn(model, place, target, own) - Number(counted && carries(subject));
    const arrives = newcomer !== null && placeOf(newcomer) === placeOf(subject) && carries(newcomer);
    const count = othersIn(placeOf(subject)) + Number(arrives);
    if (count > rule.max) return false;
    // The first container with an affinity to its own tag may start anywhere.
    return count >= rule.min || (carries(subject) && othersIn(model.cluster) === 0);
  });
}

function countIn(model: Model, place: Place, target: Target, own: Application): number {
  const carriers = carriersIn(model, target.tag, place);
  if (target.namespace.type === "self") return carriers?.get(own) ?? 0;
  let total = 0;
  for (const [application, count] of carriers ?? []) if (inNamespace(target, own, application)) total += count;
  return total;
}

function inNamespace({ namespace }: Target, own: Application, other: Application): boolean {
  switch (namespace.type) {
    case "all":
      return true;
    case "self":
      return other === own;
    case "not-self":
      return other !== own;
    case "app-id":
      return other.id === namespace.name;
    case "app-tag":
      return other.tags.includes(namespace.name);
  }
}
