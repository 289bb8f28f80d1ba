import type { QueueInPool, QueuesView, QueueUser, QueueUsersView, QueueView } from "../../api/types.js";
import { type Amounts, add, dominantShare, nothing, sumOf } from "../../core/model/amounts.js";
import type { State } from "../../core/model/state.js";
import type { QueueAccount } from "../../core/queues/accounts.js";
import { averageAt, type Holder, pastUseKey } from "../../core/queues/past-use.js";
import { type Pool, poolsWithNodes } from "../../core/queues/pools.js";
import { sharesOf } from "../../core/queues/shares.js";
import type { Queue } from "../../core/queues/tree.js";
import { amountsView, clockAt, momentOf } from "./amounts.js";

/** The requests in a queue's account, and in those below it. */
interface Work {
  readonly waiting: Amounts;
  containers: number;
  open: number;
}

export function queuesView(state: State, nowMs: number): QueuesView {
  const work = workByAccount(state);
  const shown = poolsWithNodes(state);
  // A pool without nodes can still have waiting work, which counts in the queue's sums.
  const accountsByQueue = new Map<Queue, QueueAccount[]>();
  for (const pool of state.pools.values()) {
    for (const [queue, account] of pool.accounts) {
      accountsByQueue.get(queue)?.push(account) ?? accountsByQueue.set(queue, [account]);
    }
  }
  const figures = (
    queue: Queue,
    pools: readonly Pool[],
    accounts: readonly QueueAccount[],
  ): Omit<QueueInPool, "pool" | "pastUsePercent"> => {
    const total = sumOf(pools.map((pool) => pool.total));
    const shares = pools.map((pool) => sharesOf(state, { queue, pool }));
    const guarantee = sumOf(shares.map((own) => own.guarantee));
    const max = sumOf(shares.map((own) => own.max));
    const used = sumOf(accounts.map((account) => account.used));
    const works = accounts.flatMap((account) => work.get(account) ?? []);
    return {
      guarantee: amountsView(guarantee),
      max: amountsView(max),
      userMax: amountsView(sumOf(shares.map((own) => own.userMax))),
      used: amountsView(used),
      waiting: amountsView(sumOf(works.map((own) => own.waiting))),
      guaranteePercent: percentOf(guarantee, total),
      maxPercent: percentOf(max, total),
      usedPercent: percentOf(used, total),
      applications: pools === shown ? queue.applications : applicationsIn(accounts[0]),
      containers: works.reduce((sum, own) => sum + own.containers, 0),
      open: works.reduce((sum, own) => sum + own.open, 0),
    };
  };
  const from = (queue: Queue, depth: number): QueueView[] => {
    const view: QueueView = {
      path: queue.path,
      name: queue.name,
      depth,
      leaf: queue.children.length === 0,
      draining: queue.removed,
      ...figures(queue, shown, accountsByQueue.get(queue) ?? []),
      pools: shown.map((pool) => {
        const account = pool.accounts.get(queue);
        const holder = { pool: pool.name, queue: queue.path, user: null };
        return {
          pool: pool.name,
          ...figures(queue, [pool], account ? [account] : []),
          pastUsePercent: queue.parent?.spec.halfLifeMs ? pastUsePercent(state, holder, nowMs) : null,
        };
      }),
      pool: queue.pool,
      order: queue.order,
      strategy: queue.strategy,
      preemptible: queue.preemptible,
      spec: queue.spec,
    };
    return [view, ...queue.children.flatMap((child) => from(child, depth + 1))];
  };
  return { ...momentOf(state), queues: from(state.root, 0) };
}

export function queueUsersView(state: State, nowMs: number): QueueUsersView {
  const users = new Map<string, QueueUser>();
  const rowOf = (pool: string, queue: string, user: string): QueueUser => {
    const holder = { pool, queue, user };
    const row = users.get(pastUseKey(holder)) ?? {
      ...holder,
      used: amountsView(nothing()),
      usedPercent: 0,
      pastUsePercent: state.queues.get(queue)?.spec.halfLifeMs ? pastUsePercent(state, holder, nowMs) : null,
      applications: 0,
    };
    users.set(pastUseKey(holder), row);
    return row;
  };
  for (const { accounts, queue, user } of state.applications.values()) {
    for (const { pool, users } of accounts) {
      const row = rowOf(pool.name, queue.path, user);
      const { used } = users[0];
      const applications = row.applications + 1;
      Object.assign(row, { used: amountsView(used), usedPercent: percentOf(used, pool.total), applications });
    }
  }
  for (const { pool, queue, user } of state.pastUse.values()) if (user !== null) rowOf(pool, queue, user);
  const shown = [...users].filter(([, row]) => row.applications > 0 || row.pastUsePercent);
  return { ...momentOf(state), users: shown.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row) };
}

function pastUsePercent(state: State, holder: Holder, nowMs: number): number {
  const [past, pool] = [state.pastUse.get(pastUseKey(holder)), state.pools.get(holder.pool)];
  return past && pool ? percentOf(averageAt(past, clockAt(state, nowMs)), pool.total) : 0;
}

function percentOf(amounts: Amounts, total: Amounts): number {
  const share = dominantShare(amounts, total);
  return Number.isFinite(share) ? Math.round(share * 10_000) / 100 : 100;
}

function applicationsIn(account: QueueAccount | undefined): number {
  return [...(account?.users.values() ?? [])].reduce((sum, { applications }) => sum + applications, 0);
}

function workByAccount(state: State): Map<QueueAccount, Work> {
  const byAccount = new Map<QueueAccount, Work>();
  for (const { requests } of state.applications.values()) {
    for (const { account, size, open, containers } of requests.values()) {
      for (const { queue } of account.users) {
        const work = byAccount.get(queue) ?? { waiting: nothing(), containers: 0, open: 0 };
        byAccount.set(queue, work);
        add(work.waiting, size, open);
        work.containers += containers.size;
        work.open += open;
      }
    }
  }
  return byAccount;
}
