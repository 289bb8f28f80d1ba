/**
 * Room kept for a user who holds more than their fair share would hold up newcomers with a better right. So that user's
 * longest-waiting unit reserves only when it is overdue (`overdue.ts`), or once their own other work has passed it.
 */

import type { LiveRequest } from "../../core/model/applications.js";
import type { UserAccount } from "../../core/queues/accounts.js";
import type { Backlog } from "../demand/backlog.js";
import type { Unit } from "../demand/units.js";
import type { Standings } from "./standings.js";

/** How many of a user's waiting requests are looked through for the longest-waiting that a reservation could help. */
const mostLooks = 100;

export class Deferred {
  readonly #backlog: Backlog;
  readonly #standings: Standings;
  readonly #byUser = new WeakMap<UserAccount, Unit>();
  readonly #passed = new WeakSet<Unit>();

  constructor(backlog: Backlog, standings: Standings) {
    this.#backlog = backlog;
    this.#standings = standings;
  }

  /** For a unit of such a user that is first in line. Returns whether it is to go on waiting without a reservation. */
  defer(unit: Unit): boolean {
    if (this.#passed.has(unit)) return false;
    const [user] = unit.request.account.users;
    let looks = 0;
    const counts = (other: Unit): boolean => ++looks === mostLooks || this.#standings.canWait(other);
    // No other unit would ever be found overdue.
    if (this.#backlog.longestWaitingOf(user, counts) !== unit) return false;
    this.#byUser.set(user, unit);
    return true;
  }

  granted({ account }: LiveRequest): void {
    const [user] = account.users;
    const unit = this.#byUser.get(user);
    if (unit === undefined) return;
    this.#passed.add(unit);
    this.#byUser.delete(user);
  }
}
