/**
 * An account says what an application, a user or a queue holds in one pool, by its guaranteed containers. An
 * application opens one with its first request in a pool, and closes all of them when it finishes. Those of users and
 * queues last as long as one of an application below them does. Only `usage/` changes what they hold.
 */

import { type Amounts, nothing } from "../model/amounts.js";
import type { Application, LiveRequest } from "../model/applications.js";
import type { State } from "../model/state.js";
import { dropIfUnused, type Pool, poolNamed } from "./pools.js";
import type { Queue } from "./tree.js";

export interface QueueAccount {
  readonly queue: Queue;
  readonly pool: Pool;
  readonly parent: QueueAccount | null;
  /** Here and below. Root's is the pool's own `used`. */
  readonly used: Amounts;
  readonly users: Map<string, UserAccount>;
}

/** Of one user, in one queue and those below it. */
export interface UserAccount {
  readonly user: string;
  readonly queue: QueueAccount;
  readonly used: Amounts;
  applications: number;
}

export interface ApplicationAccount {
  readonly application: Application;
  readonly pool: Pool;
  readonly used: Amounts;
  /** Its user's in its queue and in each ancestor, leaf first. */
  readonly users: readonly [UserAccount, ...UserAccount[]];
}

/** Of the queue that the request was submitted to. */
export function queueAccountOf({ account }: LiveRequest): QueueAccount {
  return account.users[0].queue;
}

/** A queue and its ancestors, up to the first that it shares with the other. */
export function apartFrom(queue: QueueAccount, other: QueueAccount): QueueAccount[] {
  const apart: QueueAccount[] = [];
  for (let at: QueueAccount | null = queue; at !== null && !isAtOrBelow(other, at); at = at.parent) apart.push(at);
  return apart;
}

function isAtOrBelow(queue: QueueAccount | null, ancestor: QueueAccount): boolean {
  return queue !== null && (queue === ancestor || isAtOrBelow(queue.parent, ancestor));
}

/** Returns the one that the application has in the pool, if it has one. */
export function openAccount(state: State, application: Application, poolName: string): ApplicationAccount {
  for (const account of application.accounts) if (account.pool.name === poolName) return account;
  const pool = poolNamed(state, poolName);
  const leaf = openQueueAccount(pool, application.queue);
  const users: [UserAccount, ...UserAccount[]] = [openUserAccount(leaf, application.user)];
  for (let above = leaf.parent; above !== null; above = above.parent) {
    users.push(openUserAccount(above, application.user));
  }
  const account = { application, pool, used: nothing(), users };
  application.accounts = [...application.accounts, account];
  return account;
}

export function closeAccounts(state: State, application: Application): void {
  for (const { pool, users } of application.accounts) {
    for (const account of users) {
      if (--account.applications === 0) account.queue.users.delete(account.user);
      if (account.queue.users.size === 0) pool.accounts.delete(account.queue.queue);
    }
    dropIfUnused(state, pool);
  }
}

function openQueueAccount(pool: Pool, queue: Queue): QueueAccount {
  let account = pool.accounts.get(queue);
  if (account === undefined) {
    const parent = queue.parent && openQueueAccount(pool, queue.parent);
    account = { queue, pool, parent, used: parent === null ? pool.used : nothing(), users: new Map() };
    pool.accounts.set(queue, account);
  }
  return account;
}

function openUserAccount(queue: QueueAccount, user: string): UserAccount {
  const account = queue.users.get(user) ?? { user, queue, used: nothing(), applications: 0 };
  account.applications++;
  queue.users.set(user, account);
  return account;
}
