import type { Caller } from "../api/types.js";
import type { Address } from "./address.js";
import type { Api } from "./api.js";
import type { Period } from "./period.js";
import type { Child } from "./tree.js";

export interface Context {
  readonly api: Api;
  readonly identity: Caller;
  readonly address: Address;
  /** For the gateway; undefined for the present. */
  readonly at: string | undefined;
  /** The moment on show, be it past or present. */
  readonly timeMs: number;
  /** The latest, since it moves on while a past moment stands still. */
  period(): Period;
  /** Draws again with the answers at hand. */
  redraw(): void;
  /** Asks the gateway again. */
  reload(): void;
}

export interface View {
  readonly title: string;
  draw(): Child;
}

export type LoadPage = (context: Context) => Promise<View>;
