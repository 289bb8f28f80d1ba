export interface CommitterSettings {
  /** A node is lost after this much silence. */
  readonly nodeTimeoutMs: number;
  /** Between a preemption's warning and the end of its victims. */
  readonly preemptionWarningMs: number;
  /** A proxy grants nothing to an application that holds this many opportunistic containers. */
  readonly localGrantCap: number;
  /** How long a proxy may go on granting without hearing from the committer. */
  readonly policyValidForMs: number;
  /** A standby takes the lead after this much silence. */
  readonly sessionMs: number;
}

export const defaultCommitterSettings: CommitterSettings = {
  nodeTimeoutMs: 30_000,
  preemptionWarningMs: 15_000,
  localGrantCap: 1_000,
  policyValidForMs: 600_000,
  sessionMs: 1_200,
};

/** How often the loop calls `Leader.probe`. */
export const probeIntervalMs = 1_000;
