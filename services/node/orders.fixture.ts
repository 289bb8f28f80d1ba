import { anyImage } from "../core/images/support.js";
import type { Launch, NodeOrders, NodeSpec, Resources, StartOrder } from "../core/messages.generated.js";

export function sized(cpu: number, more: Partial<Resources> = {}): Resources {
  return { cpuMilli: cpu * 1000, memoryMiB: 256, gpuMilli: 0, named: [], ...more };
}

export function specOf(capacity: Resources): NodeSpec {
  return {
    rack: "default",
    pool: "default",
    host: "127.0.0.1",
    url: null,
    images: anyImage,
    lacksGateway: false,
    capacity,
    attributes: [],
  };
}

export function launchOf(command: string | string[], more: Partial<Launch> = {}): Launch {
  const words = typeof command === "string" ? ["sh", "-c", command] : command;
  const lists = { env: [], secrets: [], artifacts: [], upload: [], outputs: [], ports: [] };
  return {
    command: words,
    cwd: null,
    cwdOptional: false,
    image: null,
    mounts: [],
    outputAwaited: false,
    stdin: false,
    terminal: null,
    killGraceMs: 10_000,
    ...lists,
    ...more,
  };
}

export function startOrder(container: number, more: Partial<StartOrder> = {}): StartOrder {
  return {
    type: "StartOrder",
    number: 0,
    container,
    application: "app",
    user: "alice",
    openedAtMs: 0,
    userNumber: 0,
    request: "work",
    role: "worker",
    index: 0,
    count: 1,
    run: 1,
    size: sized(1),
    gpus: [],
    execution: "GUARANTEED",
    launch: launchOf(["true"]),
    onCutOff: "PAUSE",
    imageDigest: null,
    gang: null,
    ...more,
  };
}

/** Numbers the orders from `after + 1`. */
export function nodeOrders(
  incarnation: number,
  after: number,
  orders: NodeOrders["orders"],
  more: Partial<NodeOrders> = {},
): NodeOrders {
  return {
    node: "n1",
    incarnation,
    after,
    through: after + orders.length,
    orders: orders.map((order, index) => ({ ...order, number: after + index + 1 })),
    acknowledged: 0,
    queueLimit: 10,
    nodeTimeoutMs: 30_000,
    strays: [],
    images: [],
    instruction: "NONE",
    ...more,
  };
}
