import { parseConstraint } from "../expressions/constraint.js";

/**
 * The placement rules, the slow way. It reads only what was asked for and where each container is, never an index,
 * and counts afresh for every question.
 */

/** Some `where` expressions, each with its meaning. */
export const wheres = {
  ssd: ({ ssd }) => ssd === "true",
  "!ssd": ({ ssd }) => ssd !== "true",
  "zone!=a": ({ zone }) => zone !== "a",
  "ssd && zone=a || rack=r2": ({ ssd, zone, rack }) => (ssd === "true" && zone === "a") || rack === "r2",
  "node in (n0, n1, n2) && !(zone=b)": ({ node, zone }) => ["n0", "n1", "n2"].includes(node) && zone !== "b",
};

/** Every reason why one more container of the request may not go on the node. */
export function objections(state, request, node, containers = [...state.containers]) {
  const { spec, application } = request;
  const newcomer = { request, node, opportunistic: spec.execution === "OPPORTUNISTIC" };
  const guaranteed = containers.filter(({ opportunistic }) => !opportunistic);
  const here = newcomer.opportunistic ? [] : guaranteed.filter((container) => container.node === node);
  const found = {
    unavailable: node.lostSinceMs !== null || node.drain !== null,
    where: spec.where !== null && !wheres[spec.where](attributesOf(node)),
    prefer: localityOf(state, spec.prefer, node) === Infinity,
    avoid: application.avoided.has(node.name),
    room: !hasRoom(node, spec.size, here),
    own: spec.algorithm !== "soft" && breaksOwn(request, node, containers),
    others: !newcomer.opportunistic && guaranteed.some((running) => isDisturbed(running, guaranteed, newcomer)),
  };
  return Object.keys(found).filter((name) => found[name]);
}

export function breaksOwn(request, node, containers) {
  const { constraint, maxPerNode, maxPerRack } = request.spec;
  const siblings = containers.filter((container) => container.request === request);
  const guaranteed = containers.filter(({ opportunistic }) => !opportunistic);
  return (
    siblings.filter((sibling) => shares("NODE", sibling.node, node)).length >= (maxPerNode ?? Infinity) ||
    siblings.filter((sibling) => shares("RACK", sibling.node, node)).length >= (maxPerRack ?? Infinity) ||
    (constraint !== null && !holds(parsed(constraint), { request, node }, guaranteed, guaranteed))
  );
}

/** 0 for a named node, 1 for a rack that the preference allows, 2 for anywhere else, and Infinity if that is barred. */
export function localityOf(state, prefer, node) {
  if (prefer === null || prefer.nodes.includes(node.name)) return 0;
  const implied = prefer.relax === "NEVER" ? [] : prefer.nodes.map((name) => state.nodes.get(name)?.spec.rack);
  if ([...prefer.racks, ...implied].includes(node.spec.rack)) return 1;
  return prefer.relax === "ANY" ? 2 : Infinity;
}

/** Each set of devices that could take the size beside these containers. */
export function deviceChoices(node, gpuMilli, here) {
  const part = (milli) => Math.min(milli, 1000);
  const free = Array.from({ length: node.spec.capacity.gpuMilli / 1000 }, (_, gpu) => gpu).filter((gpu) => {
    const users = here.filter(({ gpus }) => gpus.includes(gpu));
    return sum(users, ({ request }) => part(request.spec.size.gpuMilli)) + part(gpuMilli) <= 1000;
  });
  return subsetsOf(free).filter(({ length }) => length === Math.ceil(gpuMilli / 1000));
}

export function subsetsOf(items) {
  return items.reduce((subsets, item) => subsets.flatMap((subset) => [subset, [...subset, item]]), [[]]);
}

function hasRoom(node, size, here) {
  const amounts = [
    ({ cpuMilli }) => cpuMilli,
    ({ memoryMiB }) => memoryMiB,
    ...size.named.map((wanted) => (of) => of.named.find(({ name }) => name === wanted.name)?.amount ?? 0),
  ];
  const fits = (of) => sum(here, ({ request }) => of(request.spec.size)) + of(size) <= of(node.spec.capacity);
  return amounts.every(fits) && (size.gpuMilli === 0 || deviceChoices(node, size.gpuMilli, here).length > 0);
}

function isDisturbed(running, guaranteed, newcomer) {
  const { constraint, algorithm } = running.request.spec;
  if (constraint === null || algorithm === "soft") return false;
  const others = guaranteed.filter((container) => container !== running);
  const holdsAmong = (counted) => holds(parsed(constraint), running, counted, others);
  return holdsAmong(others) && !holdsAmong([...others, newcomer]);
}

/** Whether the subject is the first with a tag goes by `earlier`, so that a newcomer cannot take that from it. */
function holds(constraint, subject, others, earlier) {
  const { type, operands, expression, targets, scope, min, max } = constraint;
  if (type === "and") return operands.every((operand) => holds(operand, subject, others, earlier));
  if (type === "or") return operands.some((operand) => holds(operand, subject, others, earlier));
  if (type === "attribute") {
    return expression.values.includes(attributesOf(subject.node)[expression.name]) === (expression.type === "in");
  }
  return targets.every((target) => {
    const tagged = (container) => isTarget(container.request, target, subject.request.application);
    const count = others.filter((other) => tagged(other) && shares(scope, other.node, subject.node)).length;
    return count <= max && (count >= min || (tagged(subject) && !earlier.some(tagged)));
  });
}

function isTarget({ spec, application }, { namespace, tag }, own) {
  if (![spec.role ?? spec.id, ...spec.tags].includes(tag)) return false;
  return {
    self: application === own,
    "not-self": application !== own,
    all: true,
    "app-id": application.id === namespace.name,
    "app-tag": application.settings.tags.includes(namespace.name),
  }[namespace.type];
}

function shares(scope, a, b) {
  return scope === "NODE" ? a.name === b.name : a.spec.rack === b.spec.rack;
}

function attributesOf({ name, spec }) {
  const attributes = Object.fromEntries(spec.attributes.map((attribute) => [attribute.name, attribute.value]));
  return { ...attributes, node: name, rack: spec.rack };
}

const constraints = new Map();

function parsed(text) {
  if (!constraints.has(text)) constraints.set(text, parseConstraint(text));
  return constraints.get(text);
}

function sum(items, amount) {
  return items.reduce((total, item) => total + amount(item), 0);
}
