/** A simulated container runs no process. Its command says what the process would have done. */
import type { HealthCheck } from "../core/messages.generated.js";
import { startupMsOf } from "../node/health/health-monitor.js";

export interface StandIn {
  /** Null if it runs until it is stopped. */
  readonly durationMs: number | null;
  readonly exitCode: number;
}

/** A command that would do the same on a real node, so that a simulated log reads like any other. */
export function standInCommand(durationMs: number | null, exitCode = 0): string[] {
  if (durationMs === null) return ["sleep", "infinity"];
  const seconds = String(durationMs / 1000);
  return exitCode === 0 ? ["sleep", seconds] : ["sh", "-c", `sleep ${seconds}; exit ${exitCode}`];
}

/** The reverse of `standInCommand`. Any other command runs until it is stopped. */
export function standInOf(command: readonly string[]): StandIn {
  const [, seconds, exitCode = 0] = /^(?:sh -c )?sleep ([\d.]+)(?:; exit (\d+))?$/.exec(command.join(" ")) ?? [];
  return { durationMs: seconds === undefined ? null : Math.round(Number(seconds) * 1000), exitCode: Number(exitCode) };
}

/** A simulated health check passes at once, unless its command is `false`. That one fails when its time is up. */
export function standInVerdict(check: HealthCheck): { readonly afterMs: number; readonly problem: string | null } {
  if (!/^(sh -c )?false$/.test(check.command.join(" "))) return { afterMs: 0, problem: null };
  return { afterMs: startupMsOf(check), problem: "it did not pass its health check" };
}
