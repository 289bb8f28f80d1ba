import { type Amounts, amountOf, empty, lacking } from "../../model/amounts.js";
import type { LiveRequest } from "../../model/applications.js";
import type { State } from "../../model/state.js";
import type { UserAccount } from "../../queues/accounts.js";
import { type ShareSettings, settingsInPool } from "../../queues/pool-settings.js";
import { defaultPool } from "../../queues/pools.js";
import { sharesOf } from "../../queues/shares.js";
import { nounFor } from "../resource-words.js";
import type { LimitRule, Misfit } from "./rule.js";

/** Guaranteed containers stay within the `max` and `userMax` of their queue, and of each queue above it, in their pool. */
export const queueLimits = {
  stage: "limit",
  fields: [],
  changesWith: ["queueUse"],
  appliesTo: (spec) => spec.execution === "GUARANTEED",
  key({ account: { users }, application, pool }) {
    const capped = users.find((user) => (settingsOf(user).max ?? settingsOf(user).userMax) !== null);
    const perUser = users.some((user) => settingsOf(user).userMax !== null);
    return capped === undefined ? "" : `${pool.name} ${capped.queue.queue.path} ${perUser ? application.user : ""}`;
  },
  check: (state, request) => checkQueueLimits(state, request, request.size),
} satisfies LimitRule;

/** The first queue, from the application's own upwards, whose max or userMax `size` more would pass. */
export function limitPassed(
  state: State,
  request: LiveRequest,
  size: Amounts,
  whenEmpty = false,
): { readonly account: UserAccount; readonly limit: "max" | "userMax"; readonly resource: string } | null {
  for (const account of request.account.users) {
    const { queue } = account;
    const { max, userMax } = settingsOf(account);
    let resource = max && lacking(sharesOf(state, queue).max, whenEmpty ? empty : queue.used, size);
    if (resource !== null) return { account, limit: "max", resource };
    resource = userMax && lacking(sharesOf(state, queue).userMax, whenEmpty ? empty : account.used, size);
    if (resource !== null) return { account, limit: "userMax", resource };
  }
  return null;
}

export function checkQueueLimits(state: State, request: LiveRequest, size: Amounts, whenEmpty = false): Misfit | null {
  const passed = limitPassed(state, request, size, whenEmpty);
  if (passed === null) return null;
  const { account, limit, resource } = passed;
  const { queue, pool } = account.queue;
  const whose = limit === "max" ? "" : `user ${account.user} in `;
  const where = pool.name === defaultPool ? "" : ` in pool ${pool.name}`;
  return {
    reason: "LIMIT",
    text: `${whose}queue ${queue.path} would exceed its limit on ${nounFor(resource)}${where} (${limit})`,
  };
}

function settingsOf({ queue: { queue, pool } }: UserAccount): ShareSettings {
  return settingsInPool(queue, pool.name);
}

/** The same, but a limit as large as the pool is passed over: it says only that the pool is full. */
export function bindingLimit(state: State, request: LiveRequest, size: Amounts): Misfit | null {
  const passed = limitPassed(state, request, size);
  if (passed === null) return null;
  const { account, limit, resource } = passed;
  const binds = amountOf(sharesOf(state, account.queue)[limit], resource) < amountOf(request.pool.total, resource);
  return binds ? checkQueueLimits(state, request, size) : null;
}
