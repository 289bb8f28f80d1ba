import type { Registry } from "prom-client";

export const probePaths = ["/healthz", "/readyz", "/metrics"] as const;

export interface ProbeAnswer {
  readonly status: number;
  readonly contentType: string;
  readonly body: string;
}

/** What supervisors and Prometheus ask of every service, without a token. */
export async function answerProbe(
  path: (typeof probePaths)[number],
  ready: boolean,
  metrics: Registry,
): Promise<ProbeAnswer> {
  if (path === "/metrics") return { status: 200, contentType: metrics.contentType, body: await metrics.metrics() };
  if (path === "/readyz" && !ready) return { status: 503, contentType: "text/plain", body: "not ready\n" };
  return { status: 200, contentType: "text/plain", body: "ok\n" };
}
