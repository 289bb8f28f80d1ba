import { type Amounts, add, amountOf, copyOf, lacking, nothing, resourceNames, setAmount } from "../core/amounts.js";
import { limitPassed } from "../core/fit.js";
import type { Application, LiveRequest } from "../core/state.js";
import { type Unit, wanted } from "./units.js";
import type { Workspace } from "./workspace.js";

/** Whether the order of the line can matter in one pass. It goes by the log, so all allocators answer alike. */
export class Contention {
  readonly backlogHasRoom: boolean;
  readonly #asked: Amounts = nothing();
  readonly #contended: boolean;

  constructor({ state, demand, shapes }: Workspace) {
    const largest = nothing();
    let asker: Application | undefined;
    let rivals = false;
    let choosy = false;
    for (const { members, application } of demand.awake) {
      for (const member of members) {
        const { request } = member;
        const count = request.opportunistic ? 0 : wanted(member);
        if (count === 0) continue;
        add(this.#asked, request.size, count);
        raise(largest, request.size);
        asker ??= application;
        rivals ||= application !== asker;
        choosy ||= isChoosy(request);
      }
    }
    // Free room lies in pieces, and up to one container's worth on each node may be of no use.
    const needed = copyOf(this.#asked);
    if (rivals) add(needed, largest, state.nodes.size);
    this.backlogHasRoom = [...demand.backlog.lanes].some(
      ({ shape }) => shape !== null && shapes.refresh(shape).size > 0,
    );
    this.#contended =
      this.backlogHasRoom || (rivals && choosy) || lacking(state.total, state.root.used, needed) !== null;
  }

  /** Whether every allocator places this unit, a container at a turn. */
  isShared({ request, members }: Unit): boolean {
    if (this.#contended || request.opportunistic || members.some((member) => member.request.wait !== null)) return true;
    return limitPassed(request, this.#asked) !== null;
  }
}

/** Room that is ample in total can still be scarce on the nodes that such a request accepts. */
function isChoosy({ where, spec, rules, counters }: LiveRequest): boolean {
  return where !== null || spec.prefer !== null || rules.length + counters.length > 0;
}

function raise(largest: Amounts, size: Amounts): void {
  if (lacking(largest, empty, size) === null) return;
  for (const resource of resourceNames(size)) {
    setAmount(largest, resource, Math.max(amountOf(largest, resource), amountOf(size, resource)));
  }
}

const empty = nothing();
