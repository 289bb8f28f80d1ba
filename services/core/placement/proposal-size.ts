import type { Placement } from "../messages.generated.js";
import { none } from "../model/state.js";

/** Upper bounds on the encoded size of a proposal's large parts, which are also logged whole. */

/** One container's node and devices, with their lengths. */
export function spotBytes(node: string, gpus: readonly number[]): number {
  return node.length + gpus.length + 5;
}

export function roomBytes(room: readonly Placement[]): number {
  let bytes = 0;
  for (const { application, request, nodes, gpus } of room) {
    bytes += application.length + request.length + 12;
    for (const [i, node] of nodes.entries()) bytes += spotBytes(node, gpus[i] ?? none);
  }
  return bytes;
}

export function victimsBytes(victims: readonly number[]): number {
  return 8 * victims.length + 8;
}
