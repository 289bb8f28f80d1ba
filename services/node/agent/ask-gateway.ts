import { nodeStanding } from "../../api/cluster.js";

const timeoutMs = 5_000;

/** Whether the log has this incarnation of the node, and does not call it silent. */
export async function askGateway(gatewayUrl: string, node: string, incarnation: number): Promise<boolean> {
  const url = `${gatewayUrl.replace(/\/+$/, "")}/v1/nodes/${encodeURIComponent(node)}/standing?incarnation=${incarnation}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok) throw new Error(`the gateway answered with status ${response.status}: ${await response.text()}`);
  return nodeStanding.parse(await response.json()).heard;
}
