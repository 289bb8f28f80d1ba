import { type Amounts, lacking } from "../../model/amounts.js";
import type { Node } from "../../model/nodes.js";
import { chooseDevices, devicesHaveRoom } from "../../usage/devices.js";
import type { Taken } from "../held-room.js";
import { haveTooLittleFree } from "../resource-words.js";
import type { Misfit, NodeRule } from "./rule.js";

/** A guaranteed container needs room that nobody uses, and that is not held for other work. */
export const room = {
  stage: "room",
  fields: ["execution"],
  changesWith: ["room"],
  appliesTo: (spec) => spec.execution === "GUARANTEED",
  check: (_state, { size }, node, taken, gpus) => checkRoom(size, node, taken, gpus),
} satisfies NodeRule;

/** Whether the node has room on some of its devices, or with `gpus` on those. */
export function checkRoom(size: Amounts, node: Node, taken: Taken, gpus: readonly number[] | null): Misfit | null {
  const resource = lackingOn(node, node, size, gpus);
  if (resource !== null) return { reason: "NO_ROOM", text: haveTooLittleFree(resource), resource };
  if (taken === node || lackingOn(node, taken, size, gpus) === null) return null;
  return { reason: "RESERVED", text: "are reserved for other work" };
}

export function lackingOn(node: Node, taken: Taken, size: Amounts, gpus: readonly number[] | null): string | null {
  const resource = lacking(node.capacity, taken.used, size);
  if (resource !== null || size.gpuMilli === 0) return resource;
  if (gpus === null) return chooseDevices(taken.devices, size.gpuMilli) === null ? "gpu" : null;
  return devicesHaveRoom(taken.devices, gpus, size.gpuMilli) ? null : "gpu";
}
