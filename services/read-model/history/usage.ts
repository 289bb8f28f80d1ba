import type { Amounts } from "../../core/model/amounts.js";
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

export const accountKeys: readonly string[] = ["user", "queue", "execution"];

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

function accountName(user: string, queue: string, opportunistic: boolean): string {
  return JSON.stringify([user, queue, opportunistic ? "OPPORTUNISTIC" : "GUARANTEED"]);
}

export interface Consumption {
  /** In the order of `accountKeys`. */
  readonly names: readonly string[];
  /** Amounts times milliseconds. */
  readonly amountMs: Omit<Amounts, "named">;
}

export function consumptionOfAccounts(projection: Projection, from: Instant, to: Instant): Consumption[] {
  return projection.all<{ account: string }>("SELECT account FROM accounts").map(({ account }) => {
    const before = consumedBy(balanceAt(projection, account, from.revision), from.elapsedMs);
    const after = consumedBy(balanceAt(projection, account, to.revision), to.elapsedMs);
    const part = (i: 0 | 1 | 2): number => Math.max(0, after[i] - before[i]);
    return { names: JSON.parse(account), amountMs: { cpuMilli: part(0), memoryMiB: part(1), gpuMilli: part(2) } };
  });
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
