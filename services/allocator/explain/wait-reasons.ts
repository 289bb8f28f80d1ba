/**
 * Says why requests wait, for the log, by the same rules that placement asks. An explanation looks at every node, so
 * explanations are paced by a budget, and one is logged only when it has changed.
 */

import { TimerQueue } from "../../core/collections/heap.js";
import { amountOf } from "../../core/model/amounts.js";
import { gangOf, type LiveRequest, nameOf, preemptionsFor } from "../../core/model/applications.js";
import { type Census, takeCensus } from "../../core/placement/explain.js";
import { nounFor } from "../../core/placement/resource-words.js";
import type { Misfit } from "../../core/placement/rules/rule.js";
import { classOf, nodeFilterOf } from "../../core/placement/scheduling-class.js";
import type { ApplicationAccount } from "../../core/queues/accounts.js";
import type { Pool } from "../../core/queues/pools.js";
import { limitInTheWay } from "../../core/reservations/obstacles.js";
import type { Unit } from "../demand/units.js";
import { allowsNode } from "../node-index/locality-levels.js";
import { NodeSearch } from "../node-index/node-search.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Reserver } from "../reserve/reserver.js";
import type { Workspace } from "../workspace.js";
import { Obstacles } from "./obstacles.js";

/** A shorter wait is not worth an event. */
const firstAfterMs = 100;
const againAfterMs = 5_000;
/** When only the numbers in a reason have changed, or the work that it waits behind. */
const refreshAfterMs = 60_000;
const refreshMsPerUnit = 100;
/** The backlog is not woken by what changes around it, so its reasons are looked over: less often, the longer it is. */
const reviewMsPerUnit = 5;
/** An explanation looks at every node, and this bounds what that may cost. */
const nodesPerMs = 200;
const nodesPerUnit = 20;
const burstMs = 100;
const mostHoldersNamed = 2;
const asideNote = "; no room is reserved for it until work without a time limit has ended";

interface Reason {
  readonly cause: string;
  readonly text: string;
  /** Whose work is in the way. It changes too often to count as a change of the reason. */
  readonly behind?: string;
}

export class WaitReasons {
  readonly #workspace: Workspace;
  readonly #reserver: Reserver;
  readonly #obstacles: Obstacles;
  readonly #due = new TimerQueue<Unit>();
  readonly #scheduled = new Set<Unit>();
  /** Until then the budget is spent. */
  #paidUntilMs = -Infinity;
  /** `mark` rises with every grant and every end. */
  #review = { mark: 0, notBeforeMs: -Infinity };
  /** These two are caches for one call of `report`. */
  readonly #shared = new Map<string, Census & { causes: Set<string> }>();
  /** By resource and pool, who uses the most. */
  readonly #holders = new Map<string, string>();

  constructor(workspace: Workspace, reserver: Reserver) {
    this.#workspace = workspace;
    this.#reserver = reserver;
    this.#obstacles = new Obstacles(workspace, (looks) => {
      this.#paidUntilMs += looks / nodesPerMs;
    });
  }

  get nextMs(): number {
    return Math.max(Math.min(this.#due.nextMs, this.#reviewMs), this.#paidUntilMs);
  }

  get #reviewMs(): number {
    const { state, demand, settings } = this.#workspace;
    if (!settings.revisesWaits) return Infinity;
    const outdated = state.roomFreedRevision + state.nextContainer !== this.#review.mark && demand.backlog.size > 0;
    return outdated ? this.#review.notBeforeMs : Infinity;
  }

  noteBlocked(unit: Unit): void {
    if (this.#scheduled.has(unit) || !unit.owned) return;
    const cause = unit.request.wait?.cause;
    if (!this.#workspace.settings.revisesWaits && (cause === "NO_ROOM" || cause === "RESERVED")) return;
    this.#scheduled.add(unit);
    this.#due.set(
      unit,
      Math.max(this.#workspace.nowMs + firstAfterMs, (unit.explained?.atMs ?? -Infinity) + againAfterMs),
    );
  }

  report(draft: ProposalDraft): void {
    const { state, nowMs, demand } = this.#workspace;
    if (this.nextMs > nowMs) return;
    if (nowMs >= this.#reviewMs) {
      const notBeforeMs = nowMs + Math.max(againAfterMs, reviewMsPerUnit * demand.backlog.size);
      this.#review = { mark: state.roomFreedRevision + state.nextContainer, notBeforeMs };
      for (const { units } of demand.backlog.buckets) for (const unit of units) this.noteBlocked(unit);
    }
    this.#paidUntilMs = Math.max(this.#paidUntilMs, nowMs - burstMs);
    while (this.#paidUntilMs <= nowMs && !draft.full) {
      const unit = this.#due.take(nowMs);
      if (unit === undefined) break;
      this.#scheduled.delete(unit);
      this.#paidUntilMs += nodesPerUnit / nodesPerMs;
      if (demand.has(unit) && unit.owned) this.#explain(unit, draft);
    }
    this.#shared.clear();
    this.#holders.clear();
    this.#obstacles.forgetServices();
  }

  /** What each node says to one more container of the request. */
  census(request: LiveRequest, search = this.#searchFor(request)): Census & { causes: Set<string> } {
    const causes = new Set<string>();
    const tooSoon: Misfit = {
      reason: "WRONG_NODE",
      text: "have room, but it waits a little longer for a preferred node",
    };
    const census = takeCensus(this.#workspace.state, request.pool.name, (node) => {
      const misfit = search.check(node) ?? (allowsNode(search.locality, node) ? null : tooSoon);
      causes.add(misfit === tooSoon ? "LOCALITY" : (misfit?.reason ?? ""));
      return misfit;
    });
    return { ...census, causes };
  }

  #explain(unit: Unit, draft: ProposalDraft): void {
    const { nowMs, demand } = this.#workspace;
    const waiting = unit.members.filter(({ request, pending }) => request.open > pending);
    const reasons = waiting.map(({ request }) => ({ request, ...this.#reasonFor(unit, request) }));
    const gist =
      reasons.map(({ cause, text }) => `${cause} ${text.replace(/\d+/g, "")}`).join() +
      this.#reserver.standsAside(unit);
    const changed = reasons.filter(({ request, text, behind }) => text + (behind ?? "") !== request.wait?.message);
    const last = unit.explained;
    const refreshMs = (last?.loggedMs ?? -Infinity) + Math.max(refreshAfterMs, refreshMsPerUnit * demand.backlog.size);
    const news = gist !== last?.gist || nowMs >= refreshMs || changed.some(({ request }) => request.wait === null);
    unit.explained = { gist, atMs: nowMs, loggedMs: news && changed.length > 0 ? nowMs : (last?.loggedMs ?? nowMs) };
    if (!news && changed.length > 0) this.#due.set(unit, refreshMs);
    for (const { request, cause, text, behind } of news ? changed : []) {
      draft.explain({
        application: unit.application.id,
        request: request.spec.id,
        cause,
        message: text + (behind ?? ""),
      });
    }
  }

  #reasonFor(unit: Unit, request: LiveRequest): Reason {
    const { state } = this.#workspace;
    if (unit.fault !== null)
      return { cause: "ALGORITHM", text: `algorithm ${request.spec.algorithm} failed: ${unit.fault}` };
    const preemptions = preemptionsFor(request);
    if (preemptions.length > 0) {
      const victims = preemptions.flatMap((preemption) => [...preemption.victims]);
      const queues = [...new Set(victims.map((victim) => victim.request.application.queue.path))]
        .slice(0, 5)
        .join(", ");
      return { cause: "PREEMPTING", text: `other work is being preempted for it${queues && ` in ${queues}`}` };
    }
    const limit = limitInTheWay(state, request);
    if (limit !== null) return { cause: "LIMIT", text: limit.text };

    const search = this.#searchFor(request);
    const { fitting, text, causes, scarcest } = this.#sharedCensus(request, search);
    if (!search.everFits) return { cause: "NEVER_FITS", text };
    const members = gangOf(request).reduce((sum, { spec }) => sum + spec.count, 0);
    const obstacle = this.#reserver.keepsRoomFor(request) ? null : this.#obstacles.of(unit, request);
    if (obstacle !== null) return { cause: obstacle.cause, text: `${obstacle.text}; ${text}` };
    const aside = this.#reserver.standsAside(unit) ? asideNote : "";
    const behind = aside + this.#behind(request, scarcest ?? (request.size.gpuMilli > 0 ? "gpu" : "cpu"));
    if (request.gang !== null && fitting > 0) {
      return { cause: "NO_ROOM", text: `its gang of ${members} does not fit at once; ${text}`, behind };
    }
    if (fitting > 0 && !request.opportunistic && request.spec.algorithm !== "patient") {
      return { cause: "ALGORITHM", text: `algorithm ${request.spec.algorithm} has not placed it; ${text}` };
    }
    const cause = ["LOCALITY", "RESERVED", "NO_ROOM", "CONSTRAINT"].find((known) => causes.has(known)) ?? "NEVER_FITS";
    return { cause, text, behind: cause === "RESERVED" || cause === "NO_ROOM" ? behind : "" };
  }

  #behind({ pool }: LiveRequest, resource: string): string {
    const key = `${resource} ${pool.name}`;
    const text = this.#holders.get(key) ?? this.#describeHolders(pool, resource);
    this.#holders.set(key, text);
    return text;
  }

  #describeHolders(pool: Pool, resource: string): string {
    const { applications } = this.#workspace.state;
    const amount = ({ used }: ApplicationAccount): number => amountOf(used, resource);
    const holders: ApplicationAccount[] = [];
    for (const { live, accounts } of applications.values())
      if (live > 0) holders.push(...accounts.filter((account) => account.pool === pool && amount(account) > 0));
    holders.sort((a, b) => amount(b) - amount(a));
    this.#paidUntilMs += applications.size / nodesPerMs;
    const total = holders.reduce((sum, account) => sum + amount(account), 0);
    const named = holders.slice(0, mostHoldersNamed).map((account, i) => {
      const { id, user, queue } = account.application;
      const percent = Math.round((100 * amount(account)) / Math.max(total, amountOf(pool.total, resource)));
      return `${id} (user ${user}, ${queue.path}) uses ${percent}%${i === 0 ? ` of the ${nounFor(resource)}` : ""}`;
    });
    return named.length > 0 ? `; ${named.join(", and ")}` : "";
  }

  /** One census stands for all requests that would get the same. */
  #sharedCensus(request: LiveRequest, search: NodeSearch): Census & { causes: Set<string> } {
    const { spec, shed } = request;
    const holdsRoom = preemptionsFor(request).length > 0 || this.#reserver.keepsRoomFor(request);
    const key =
      classOf(request).interchangeable && !holdsRoom
        ? JSON.stringify([spec.size, nodeFilterOf(request).key, spec.execution, spec.timeLimitMs, shed])
        : nameOf(request);
    let census = this.#shared.get(key);
    if (census === undefined) {
      census = this.census(request, search);
      this.#shared.set(key, census);
      this.#paidUntilMs += this.#workspace.state.nodes.size / nodesPerMs;
    }
    return census;
  }

  #searchFor(request: LiveRequest): NodeSearch {
    return new NodeSearch(this.#workspace, request, { inLine: true, keptFrom: this.#reserver.keptFrom });
  }
}
