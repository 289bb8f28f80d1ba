import type { Answer, Launch, NodeOrders, Notice, Order } from "../core/messages.generated.js";

/** Upper bounds on the encoded size of output, by which it is cut into messages without being encoded twice. */

/** A message is filled to this size. An item that is larger travels alone, and `core/limits.ts` keeps it under 1 MB. */
export const fullMessageBytes = 300_000;

/** Kafka's limit on a message, less room for the longest key. */
export const largestReplyBytes = 990_000;

export function jsonBytes(item: object): number {
  return Buffer.byteLength(JSON.stringify(item)) + 1;
}

/** Cuts a list into the parts that fill one message each. There is at least one part, even of an empty list. */
export function inChunks<Item>(items: readonly Item[], bytesOf: (item: Item) => number): Item[][] {
  let chunk: Item[] = [];
  const chunks = [chunk];
  let bytes = 0;
  for (const item of items) {
    const size = bytesOf(item);
    if (bytes + size > fullMessageBytes && chunk.length > 0) {
      chunk = [];
      chunks.push(chunk);
      bytes = 0;
    }
    chunk.push(item);
    bytes += size;
  }
  return chunks;
}

export function replyItemBytes(item: Answer | Notice): number {
  switch (item.type) {
    case "Registered":
      return fullMessageBytes;
    case "Granted":
      return item.containers.reduce((sum, { node, gpus }) => sum + node.length + gpus.length + 20, 3_000);
    case "Started":
      return 300 + item.ports.length * 140;
    case "Warned":
    case "Spared":
      return 3_000 + item.containers.length * 8;
    default:
      return 300 + ("message" in item ? 3 * item.message.length : 0);
  }
}

export function nodeOrdersBytes({ orders, strays, images }: NodeOrders): number {
  return orders.reduce((sum, order) => sum + orderBytes(order), 200 + strays.length * 8 + images.length * 80);
}

const launchBytes = new WeakMap<Launch, number>();

export function orderBytes(order: Order): number {
  if (order.type !== "StartOrder") return 100;
  const { launch, size, application, user, request, role, gpus, gang } = order;
  let bytes = launchBytes.get(launch);
  if (bytes === undefined) {
    bytes = Buffer.byteLength(JSON.stringify([launch, size]));
    launchBytes.set(launch, bytes);
  }
  const nameBytes = application.length + 3 * user.length + request.length + role.length;
  return 100 + bytes + nameBytes + gpus.length + (gang?.hosts.length ?? 0);
}
