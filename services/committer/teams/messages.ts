import type { Team } from "../../core/model/state.js";
import type { Incoming, Outgoing } from "../../platform/bus/bus.js";

/** With a team, it was read from that team's topic and not the cluster's. */
export interface InputMessage extends Incoming {
  readonly team?: Team | undefined;
  /** It comes from the log, which has passed its offset already. */
  readonly wasHeld?: boolean;
}

/** With a team's name, it is for that team's topic and not the cluster's. */
export interface OutputMessage extends Outgoing {
  readonly team?: string;
}
