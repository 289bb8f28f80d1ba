import { type Amounts, empty, lacking } from "../../model/amounts.js";
import type { LiveRequest, State } from "../../model/state.js";
import { sharesOf } from "../../queues/shares.js";
import type { Membership } from "../../queues/tree.js";
import type { LimitRule, Misfit } from "./rule.js";

/** Guaranteed containers stay within the `max` and `userMax` of their queue, and of each queue above it. */
export const queueLimits = {
  stage: "limit",
  fields: [],
  changesWith: ["queueUse"],
  appliesTo: (spec) => spec.execution === "GUARANTEED",
  key({ application: { memberships, user } }) {
    const capped = memberships.find(({ queue }) => queue.spec.max !== null || queue.spec.userMax !== null);
    const perUser = memberships.some(({ queue }) => queue.spec.userMax !== null);
    return capped === undefined ? "" : `${capped.queue.path} ${perUser ? user : ""}`;
  },
  check: (state, request) => checkQueueLimits(state, request, request.size),
} satisfies LimitRule;

/** The first queue, from the application's own upwards, whose max or userMax `size` more would pass. */
export function limitPassed(
  state: State,
  { application }: LiveRequest,
  size: Amounts,
  whenEmpty = false,
): { readonly membership: Membership; readonly limit: "max" | "userMax"; readonly resource: string } | null {
  for (const membership of application.memberships) {
    const { queue } = membership;
    let resource = queue.spec.max && lacking(sharesOf(state, queue).max, whenEmpty ? empty : queue.used, size);
    if (resource !== null) return { membership, limit: "max", resource };
    resource = queue.spec.userMax && lacking(sharesOf(state, queue).userMax, whenEmpty ? empty : membership.used, size);
    if (resource !== null) return { membership, limit: "userMax", resource };
  }
  return null;
}

export function checkQueueLimits(state: State, request: LiveRequest, size: Amounts, whenEmpty = false): Misfit | null {
  const passed = limitPassed(state, request, size, whenEmpty);
  if (passed === null) return null;
  const { membership, limit, resource } = passed;
  const whose = limit === "max" ? "" : `user ${membership.user} in `;
  return { reason: "LIMIT", text: `${whose}queue ${membership.queue.path} would pass its ${limit} in ${resource}` };
}
