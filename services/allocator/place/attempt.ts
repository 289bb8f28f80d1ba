/** One run of an algorithm for one unit. Whatever the algorithm does, only checked moves come out. */

import { limits } from "../../core/limits.js";
import type { RejectionReason } from "../../core/messages.generated.js";
import type { Spot } from "../../core/model/kept-room.js";
import { checkPlacement } from "../../core/placement/fit.js";
import type { ClusterView, Placed, PlacementAlgorithm, Rejected } from "../algorithm.js";
import { nodeBehind, RequestHandle, searchBehind } from "../algorithms/views.js";
import { type Member, type Unit, usesPlugIn, wanted } from "../demand/units.js";
import { NodeSearch, type SearchOptions } from "../node-index/node-search.js";
import type { Workspace } from "../workspace.js";

export type Move =
  | { readonly type: "placed"; readonly member: Member; readonly spot: Spot }
  | {
      readonly type: "rejected";
      readonly member: Member;
      readonly reason: RejectionReason;
      readonly message: string | null;
    }
  /** A node fits, and a limit does not allow it. */
  | { readonly type: "limited" }
  /** The algorithm has nothing more to say. */
  | { readonly type: "over" };

const over: Move = { type: "over" };

export class Attempt {
  readonly searches: readonly NodeSearch[];
  readonly #workspace: Workspace;
  readonly #unit: Unit;
  readonly #members = new Map<NodeSearch, Member>();
  readonly #start: () => Iterator<Placed | Rejected>;
  #steps: Iterator<Placed | Rejected> | null = null;
  #rejected: Set<Member> | null = null;

  constructor(
    workspace: Workspace,
    unit: Unit,
    algorithm: PlacementAlgorithm,
    cluster: ClusterView,
    options: SearchOptions,
  ) {
    this.#workspace = workspace;
    this.#unit = unit;
    const searches = unit.members.map(({ request }) => new NodeSearch(workspace, request, options));
    this.searches = searches;
    this.#start = () => {
      const requests: RequestHandle[] = [];
      unit.members.forEach((member, i) => {
        const search = searches[i] as NodeSearch;
        this.#members.set(search, member);
        if (wanted(member) > 0) requests.push(new RequestHandle(member, search));
      });
      const steps = algorithm.place(requests, cluster);
      // An async function's failure would be an unhandled rejection, which ends the process.
      if (steps instanceof Promise) steps.catch(() => {});
      if (!steps?.[Symbol.iterator]) throw new Error("place must be a generator or return a list, and cannot be async");
      return steps[Symbol.iterator]();
    };
  }

  next(): Move {
    try {
      this.#steps ??= this.#start();
      const step = this.#steps.next();
      return step.done ? over : this.#check(step.value);
    } catch (error) {
      if (!usesPlugIn(this.#unit.request)) throw error;
      const fault = error instanceof Error ? String(error.message) : "it threw something that is not an Error";
      this.#unit.fault = fault.slice(0, 500);
      return over;
    }
  }

  #check(step: Placed | Rejected): Move {
    const search = searchBehind(step.request);
    const member = this.#members.get(search);
    if (member === undefined) throw new Error("it named a request from an earlier call");
    if (wanted(member) === 0 || this.#rejected?.has(member))
      throw new Error(`nothing of ${member.request.spec.id} is left to place`);
    if (step.type === "rejected") {
      this.#rejected = (this.#rejected ?? new Set<Member>()).add(member);
      const reason = step.reason === "COULD_NOT_SCHEDULE_ON_NODE" ? step.reason : "COULD_NOT_PLACE_ON_NODE";
      return {
        type: "rejected",
        member,
        reason,
        message: step.message?.toString().slice(0, limits.messageLength) ?? null,
      };
    }
    const { state } = this.#workspace;
    const node = nodeBehind(step.node);
    const spot = search.spotOn(node);
    const misfit = checkPlacement(state, spot, search.takenOn(node));
    if (misfit === null) return { type: "placed", member, spot };
    if (misfit.reason === "LIMIT") return { type: "limited" };
    throw new Error(`it chose ${node.name}, one of the nodes that ${(search.check(node) ?? misfit).text}`);
  }
}
