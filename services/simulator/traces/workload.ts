import type { ApplicationSettings, Request } from "../../core/messages.generated.js";

/** Demand over time, with how long each container ran. Traces and recorded logs are both turned into this. */

export interface Work {
  /** Its count is not read. */
  readonly spec: Request;
  /** How long each container runs, in the order of their grants. Infinity is to the end. */
  readonly runsMs: readonly number[];
  /** For the containers past that list. */
  readonly otherRunsMs: number;
}

export interface Change {
  readonly work: Work;
  /** Below zero it withdraws what still waits. */
  readonly by: number;
}

export interface Ask {
  readonly atMs: number;
  readonly changes: readonly Change[];
}

export interface PlannedApplication {
  readonly id: string;
  readonly user: string;
  readonly settings: ApplicationSettings;
  readonly openMs: number;
  /** In the order of their times, none before `openMs`. */
  readonly asks: readonly Ask[];
  /** Asked for once all else has run, as reduces are after maps. */
  readonly lastStage: readonly Change[];
}
