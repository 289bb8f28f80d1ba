import type { UsageKey, UsageRow } from "../../api/types.js";
import { milliPerDevice } from "../../core/model/amounts.js";
import type { Application } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { Projection } from "./projection.js";
import type { Instant } from "./timeline.js";

/**
 * Usage is kept as one running total for each user, queue and kind of execution. That of a period is the difference
 * of two look-ups, however many containers ran, and containers that straddle an edge count in part by themselves.
 */

type Triple = readonly [cpuMilli: number, memoryMiB: number, gpuMilli: number];
/** From this batch on, the account holds these amounts. */
type Step = readonly [revision: number, elapsedMs: number, ...held: Triple];

interface Balance {
  /** Amounts times milliseconds, up to the step. */
  readonly consumed: Triple;
  readonly step: Step;
}

interface Account {
  readonly name: string;
  readonly held: [number, number, number];
  balance: Balance;
  unwritten: Balance[];
}

export const usageKeys: readonly UsageKey[] = ["user", "queue", "execution"];
const hourMs = 3_600_000;

export class UsageTotals {
  readonly #projection: Projection;
  readonly #openedAt: number;
  readonly #accounts = new Map<string, Account>();
  readonly #guaranteed = new WeakMap<Application, Account>();
  readonly #opportunistic = new WeakMap<Application, Account>();
  readonly #moved = new Set<Account>();

  constructor(projection: Projection, revision: number) {
    this.#projection = projection;
    this.#openedAt = revision;
  }

  /** A guaranteed container counts from its grant, and an opportunistic one from its start. */
  count({ request, opportunistic, startedAtMs }: Container, times: 1 | -1): void {
    if (opportunistic && startedAtMs === null) return;
    const account = this.#accountOf(request.application, opportunistic);
    account.held[0] += times * request.size.cpuMilli;
    account.held[1] += times * request.size.memoryMiB;
    account.held[2] += times * request.size.gpuMilli;
    this.#moved.add(account);
  }

  /** It has no containers when it moves, so only its later ones count in the new queue. */
  queueChanged(application: Application): void {
    this.#guaranteed.delete(application);
    this.#opportunistic.delete(application);
  }

  endBatch(revision: number, elapsedMs: number): void {
    for (const account of this.#moved) {
      const step: Step = [revision, elapsedMs, ...account.held];
      account.balance = { consumed: consumedBy(account.balance, elapsedMs), step };
      account.unwritten.push(account.balance);
    }
    this.#moved.clear();
  }

  write(written: number): void {
    for (const { name, unwritten } of this.#accounts.values()) {
      const balances = unwritten.filter(({ step }) => step[0] > written);
      const [first] = balances;
      if (first === undefined) continue;
      this.#projection.statement("INSERT OR IGNORE INTO accounts VALUES (?)").run(name);
      this.#projection
        .statement("INSERT INTO ledger VALUES (?, ?, ?, ?)")
        .run(name, first.step[0], JSON.stringify(first.consumed), JSON.stringify(balances.map(({ step }) => step)));
    }
  }

  forget(): void {
    for (const account of this.#accounts.values()) account.unwritten.length = 0;
  }

  #accountOf(application: Application, opportunistic: boolean): Account {
    const known = opportunistic ? this.#opportunistic : this.#guaranteed;
    let account = known.get(application);
    if (account !== undefined) return account;
    const name = accountName(application.user, application.queue.path, opportunistic);
    account = this.#accounts.get(name);
    if (account === undefined) {
      const balance = balanceAt(this.#projection, name, this.#openedAt);
      const [, , ...held] = balance.step;
      account = { name, held, balance, unwritten: [] };
      this.#accounts.set(name, account);
    }
    known.set(application, account);
    return account;
  }
}

/**
 * The log has a container's real use only as totals at its end, so that is spread evenly over its run. Unlike the running
 * totals, this reads every container of the applications that lived in the period.
 */
const measuredUse = `
  SELECT user, queue, opportunistic,
    total(cpuSeconds * CASE runMs WHEN 0 THEN 1 ELSE 1.0 * withinMs / runMs END) / 3600 AS measuredCpuHours,
    total(1.0 * peakMemoryMiB * withinMs) / 1024 / ${hourMs} AS peakMemoryGiBHours
  FROM (
    SELECT user, queue, opportunistic, cpuSeconds, peakMemoryMiB, max(0, endedAtMs - startedAtMs) AS runMs,
      max(0, min(endedAtMs, :toMs) - max(startedAtMs, :fromMs)) AS withinMs
    FROM applications CROSS JOIN containers ON application = key
    WHERE openedAtMs <= :toMs AND (finishedAtMs IS NULL OR finishedAtMs > :fromMs)
      AND startedAtMs <= :toMs AND endedAtMs > :fromMs AND endedRevision <= :head
  ) GROUP BY user, queue, opportunistic`;

type MeasuredHours = Required<Pick<UsageRow, "measuredCpuHours" | "peakMemoryGiBHours">>;

/** By account. */
function measuredHours(projection: Projection, from: Instant, to: Instant, head: number): Map<string, MeasuredHours> {
  const period = { fromMs: from.timeMs, toMs: to.timeMs, head };
  const rows = projection.all<MeasuredHours & { user: string; queue: string; opportunistic: number }>(
    measuredUse,
    period,
  );
  return new Map(
    rows.map(({ user, queue, opportunistic, ...hours }) => [accountName(user, queue, opportunistic === 1), hours]),
  );
}

function accountName(user: string, queue: string, opportunistic: boolean): string {
  return JSON.stringify([user, queue, opportunistic ? "OPPORTUNISTIC" : "GUARANTEED"]);
}

/** With `measuredThrough`, also the real use of the containers that had ended by that revision. */
export function usageRows(
  projection: Projection,
  from: Instant,
  to: Instant,
  by: readonly UsageKey[],
  measuredThrough?: number,
): UsageRow[] {
  const measured = measuredThrough === undefined ? null : measuredHours(projection, from, to, measuredThrough);
  const rows = new Map<string, UsageRow>();
  for (const { account } of projection.all<{ account: string }>("SELECT account FROM accounts")) {
    const before = consumedBy(balanceAt(projection, account, from.revision), from.elapsedMs);
    const after = consumedBy(balanceAt(projection, account, to.revision), to.elapsedMs);
    const hours = (i: 0 | 1 | 2): number => Math.max(0, after[i] - before[i]) / hourMs;
    const real = measured?.get(account);
    if (hours(0) + hours(1) + hours(2) === 0 && !real) continue;
    const names: string[] = JSON.parse(account);
    const keys = by.map((key) => [key, names[usageKeys.indexOf(key)]]);
    const group = keys.join("\0");
    const row = rows.get(group);
    rows.set(group, {
      ...Object.fromEntries(keys),
      cpuHours: (row?.cpuHours ?? 0) + hours(0) / 1000,
      memoryGiBHours: (row?.memoryGiBHours ?? 0) + hours(1) / 1024,
      gpuHours: (row?.gpuHours ?? 0) + hours(2) / milliPerDevice,
      ...(measured && {
        measuredCpuHours: (row?.measuredCpuHours ?? 0) + (real?.measuredCpuHours ?? 0),
        peakMemoryGiBHours: (row?.peakMemoryGiBHours ?? 0) + (real?.peakMemoryGiBHours ?? 0),
      }),
    });
  }
  return [...rows].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row);
}

/** It reads only what is written, because a recorder calls it in the middle of a batch. */
function balanceAt(projection: Projection, account: string, revision: number): Balance {
  const row = projection
    .statement("SELECT consumed, steps FROM ledger WHERE account = ? AND first <= ? ORDER BY first DESC LIMIT 1")
    .get(account, revision) as { consumed: string; steps: string } | undefined;
  if (row === undefined) return { consumed: [0, 0, 0], step: [0, 0, 0, 0, 0] };
  const [first, ...later]: [Step, ...Step[]] = JSON.parse(row.steps);
  let balance: Balance = { consumed: JSON.parse(row.consumed), step: first };
  for (const step of later) if (step[0] <= revision) balance = { consumed: consumedBy(balance, step[1]), step };
  return balance;
}

function consumedBy({ consumed, step }: Balance, elapsedMs: number): Triple {
  const spanMs = elapsedMs - step[1];
  return [consumed[0] + step[2] * spanMs, consumed[1] + step[3] * spanMs, consumed[2] + step[4] * spanMs];
}
