import { completeAllocate, type RequestInput } from "../../client/requests.js";
import type { Policy, PolicyNode } from "../../core/messages.generated.js";

export function policyNode(name: string, more: Partial<PolicyNode> = {}): PolicyNode {
  const size = { cpuMilli: 4000, memoryMiB: 8192, gpuMilli: 0 };
  return { name, incarnation: 5, rack: "r1", attributes: [], ...size, load: 0, waiting: 0, ...more };
}

export function policyOf(nodes: PolicyNode[], more: Partial<Policy> = {}): Policy {
  const bounds = { queueLimit: 10, cap: 1000, maxTimeLimitMs: null, maxKillGraceMs: 300_000, validForMs: 600_000 };
  return { nodes, held: 0, avoided: [], sequence: 0, ...bounds, ...more };
}

/** A call for opportunistic containers. */
export function asking(sequence: number, request: Partial<RequestInput> = {}, changes = {}) {
  const requests = [
    { id: `r${sequence}`, execution: "OPPORTUNISTIC", launch: { command: ["true"] }, ...request } as const,
  ];
  return completeAllocate({ requests, ...changes }, 1, sequence, 0);
}
