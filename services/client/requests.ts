import { completeLaunch, completeRequest, type LaunchInput, type RequestInput } from "../core/defaults.generated.js";
import type { Allocate } from "../core/messages.generated.js";

export {
  completeLaunch,
  completeRequest,
  completeSettings,
  type LaunchInput,
  type RequestInput,
} from "../core/defaults.generated.js";

/** What one `allocate` call changes. It is taken whole or refused whole. */
export interface Changes
  extends Partial<Pick<Allocate, "adjust" | "cancel" | "release" | "promote" | "demote" | "avoid" | "unavoid">> {
  readonly requests?: readonly RequestInput[];
  readonly launch?: readonly { readonly container: number; readonly launch: LaunchInput }[];
}

const none: readonly never[] = [];

/** The lists are copied, because a resend must say what the first send said. */
export function completeAllocate(changes: Changes, attempt: number, sequence: number, received: number): Allocate {
  return {
    type: "Allocate",
    attempt,
    sequence,
    received,
    requests: changes.requests?.map(completeRequest) ?? none,
    adjust: changes.adjust?.slice() ?? none,
    cancel: changes.cancel?.slice() ?? none,
    launch: changes.launch?.map(({ container, launch }) => ({ container, launch: completeLaunch(launch) })) ?? none,
    release: changes.release?.slice() ?? none,
    promote: changes.promote?.slice() ?? none,
    demote: changes.demote?.slice() ?? none,
    avoid: changes.avoid?.slice() ?? none,
    unavoid: changes.unavoid?.slice() ?? none,
    localGrants: none,
  };
}
