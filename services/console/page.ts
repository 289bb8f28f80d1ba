import type { ComponentChildren } from "preact";
import type { Caller } from "../api/types.js";
import type { Address } from "./address.js";
import type { Api } from "./api.js";
import type { Period } from "./period.js";

export interface Context {
  readonly api: Api;
  readonly identity: Caller;
  readonly address: Address;
  /** For the gateway; undefined for the present. */
  readonly at: string | undefined;
  /** The moment on show, be it past or present. */
  readonly timeMs: number;
  readonly period: Period;
  /** Asks the gateway again. */
  reload(): void;
}

export interface View {
  readonly title: string;
  readonly body: ComponentChildren;
  /** It is loaded again only when the address changes, because that may cost the gateway a pass over its history. */
  readonly isReport?: boolean;
}

/** A page is loaded whole before it is shown, and again for each update. Its components keep their state meanwhile. */
export type LoadPage = (context: Context) => Promise<View>;

/** Whether the gateway shows the caller the commands, logs and outputs of that user's work. */
export function seesWorkOf({ user, role }: Caller, owner: string): boolean {
  return role === "operator" || user === owner;
}

export function mayChangeWorkOf({ identity, at }: Context, owner: string): boolean {
  return at === undefined && identity.role !== "viewer" && seesWorkOf(identity, owner);
}
