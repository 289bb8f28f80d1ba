import type { NotGranted } from "../../api/types.js";
import type {
  Allocate,
  Granted,
  LocalGrant,
  LocalStart,
  Policy,
  PolicyNode,
  Reply,
  Request,
} from "../../core/messages.generated.js";
import { localContainerId, scramble } from "../../core/model/ids.js";
import { onCutOffOf } from "../../core/orders/orders.js";
import { withBoundedGrace } from "../../core/queues/tree.js";
import { callProblem } from "../../core/validation/index.js";
import type { Caller } from "../../master-protocol/master-service.js";
import { candidates, choose, type Estimate, isForProxy, shareOf } from "./local-placement.js";
import { decayFactor, RecentGrants } from "./recent-grants.js";

export const localLimits = {
  grantsPerCall: 1_000,
  /** Of the start orders for one call, each of which carries its launch. */
  startBytesPerCall: 8 * 2 ** 20,
  /** Decisions kept for repeats, of calls that the committer has yet to answer and of those that it has. */
  unansweredCalls: 10_000,
  answeredCalls: 100,
} as const;

/** A policy older than this has missed its refresh, and the loads in it decay like the proxy's own grants. */
const freshPolicyMs = 2_000;

export interface Decision {
  /** To attach to the call. */
  readonly localGrants: readonly LocalGrant[];
  /** To send once the bus has the call. */
  readonly starts: readonly LocalStart[];
  /** For the master. */
  readonly granted: readonly Granted[];
  readonly notGranted: readonly NotGranted[];
}

interface CachedDecision {
  /** Tells a repeat from another call under the same number. */
  readonly requestIds: string;
  readonly decision: Decision;
  /** `RecentGrants.grantCount` just after this call. */
  readonly grantCount: number;
}

/** What the proxy knows of one application. */
interface Session {
  /** The master's attempt, or 0 until an answer has given it. */
  attempt: number;
  /** The calls up to this number have passed through here or were in the log. */
  forwarded: number;
  policy: Policy | null;
  policyAtMs: number;
  /** The proxy's grants up to this count are included in the policy's loads. */
  grantCount: number;
  /** By the call's sequence number, rising. */
  readonly decisions: Map<number, CachedDecision>;
  /** Changes to the avoided nodes, made by calls that the policy does not include yet. */
  readonly avoidance: Map<string, { readonly avoided: boolean; readonly sequence: number }>;
}

const noGrants: Decision = { localGrants: [], starts: [], granted: [], notGranted: [] };

/** Grants opportunistic containers without asking the centre. It has no I/O, clock or randomness but its seed. */
export class LocalScheduler {
  readonly #node: string;
  readonly #sessions = new Map<string, Session>();
  readonly #recent = new RecentGrants();
  #draws: number;

  constructor(node: string, seed: number) {
    this.#node = node;
    this.#draws = scramble(seed);
  }

  /** Takes every reply to an application whose calls pass through here. */
  onReply({ application, answers, policy }: Reply, nowMs: number): void {
    let session = this.#sessions.get(application) ?? newSession(0);
    for (const answer of answers) {
      const applied = answer.type === "Registered" || answer.type === "Accepted";
      if (answer.type === "Closed") session = newSession(0);
      if (applied && answer.attempt < session.attempt) return;
      if (applied && answer.attempt > session.attempt) session = newSession(answer.attempt);
    }
    this.#sessions.set(application, session);
    if (!policy) return;
    session.policy = policy;
    session.policyAtMs = nowMs;
    if (policy.sequence >= session.forwarded) session.grantCount = this.#recent.grantCount;
    else session.grantCount = session.decisions.get(policy.sequence)?.grantCount ?? session.grantCount;
    for (const [node, { sequence }] of session.avoidance)
      if (sequence <= policy.sequence) session.avoidance.delete(node);
    for (const sequence of session.decisions.keys()) {
      if (sequence > policy.sequence - localLimits.answeredCalls) break;
      session.decisions.delete(sequence);
    }
  }

  forget(application: string): void {
    this.#sessions.delete(application);
  }

  /** The call cannot go out with its grants, so it and its repeats get none. */
  retract(application: string, sequence: number): void {
    const decisions = this.#sessions.get(application)?.decisions;
    const cached = decisions?.get(sequence);
    if (cached) decisions?.set(sequence, { ...cached, decision: noGrants });
  }

  decide(caller: Caller, call: Allocate, nowMs: number): Decision {
    const session = this.#sessions.get(caller.application);
    if (!session?.policy) return leaveToCentre(call, null, "the proxy has had no policy from the coordinator yet");
    const { policy, decisions } = session;
    const requestIds = call.requests.map(({ id }) => id).join();
    const sameAttempt = session.attempt === 0 || session.attempt === call.attempt;
    const cached = sameAttempt ? decisions.get(call.sequence) : undefined;
    if (cached) return cached.requestIds === requestIds ? cached.decision : noGrants;

    const expected = Math.max(session.forwarded, policy.sequence) + 1;
    if (sameAttempt && call.sequence < expected) return noGrants;
    if (!sameAttempt || call.sequence > expected) {
      return leaveToCentre(call, policy, "the proxy has not seen the calls before this one");
    }

    session.forwarded = call.sequence;
    for (const node of call.avoid) session.avoidance.set(node, { avoided: true, sequence: call.sequence });
    for (const node of call.unavoid) session.avoidance.set(node, { avoided: false, sequence: call.sequence });
    const decision = this.#grant(caller, call, session, policy, nowMs);
    decisions.set(call.sequence, { requestIds, decision, grantCount: this.#recent.grantCount });
    decisions.delete(call.sequence - localLimits.unansweredCalls);
    return decision;
  }

  #grant(caller: Caller, call: Allocate, session: Session, policy: Policy, nowMs: number): Decision {
    const { application } = caller;
    const changed = new Set([...call.cancel, ...call.adjust.map(({ request }) => request)]);
    const requests = call.requests.filter((request) => isForProxy(request, policy) && !changed.has(request.id));
    if (requests.length === 0 || callProblem({ ...caller, proxy: this.#node, body: call })) return noGrants;
    const ageMs = nowMs - session.policyAtMs;
    if (ageMs > policy.validForMs)
      return leaveToCentre(call, policy, `the policy is ${Math.round(ageMs / 1000)} s old`);

    const policyWeight = decayFactor(ageMs - freshPolicyMs);
    const { shareByNode, own } = this.#recent.since(session.grantCount, application, nowMs);
    const estimates = policy.nodes.map((node): Estimate => {
      return {
        node,
        load: node.load * policyWeight,
        waiting: node.waiting * policyWeight,
        added: shareByNode.get(node.name) ?? 0,
      };
    });
    const avoided = new Set(policy.avoided);
    for (const [node, change] of session.avoidance) avoided[change.avoided ? "add" : "delete"](node);

    let underCap = policy.cap - Math.round(policy.held * policyWeight + own);
    let grantsLeft: number = localLimits.grantsPerCall;
    let bytesLeft: number = localLimits.startBytesPerCall;
    const placed: [Request, PolicyNode[]][] = [];
    const notGranted: NotGranted[] = [];
    for (const request of requests.sort((a, b) => b.priority - a.priority)) {
      const groups = candidates(request, estimates, avoided);
      const startBytes = JSON.stringify(request.launch).length;
      const most = Math.min(request.count, underCap, grantsLeft, Math.floor(bytesLeft / startBytes));
      const nodes: PolicyNode[] = [];
      while (nodes.length < most) {
        const chosen = choose(request.size, groups, policy.queueLimit, () => scramble(this.#draws++) / 2 ** 32);
        if (!chosen) break;
        const share = shareOf(request.size, chosen.node);
        chosen.added += share;
        nodes.push(chosen.node);
        this.#recent.add({ application, node: chosen.node.name, share, atMs: nowMs });
      }
      underCap -= nodes.length;
      grantsLeft -= nodes.length;
      bytesLeft -= nodes.length * startBytes;
      if (nodes.length > 0) placed.push([request, nodes]);
      const left = { request: request.id, count: request.count - nodes.length };
      if (left.count === 0) continue;
      if (groups.every((group) => group.length === 0)) {
        notGranted.push({ ...left, reason: "NO_NODE", message: "none of the policy's nodes suits the request" });
      } else if (nodes.length < most) {
        notGranted.push({ ...left, reason: "QUEUE_FULL", message: "the queues of the nodes that suit it are full" });
      } else {
        const message =
          underCap <= 0
            ? `a proxy grants no more to an application that holds ${policy.cap} opportunistic containers`
            : "a proxy grants no more in one call";
        notGranted.push({ ...left, reason: "CAP_EXCEEDED", message });
      }
    }
    return { ...grantsAndStarts(caller, call, placed, policy), notGranted };
  }
}

function newSession(attempt: number): Session {
  return {
    attempt,
    forwarded: 0,
    policy: null,
    policyAtMs: 0,
    grantCount: 0,
    decisions: new Map(),
    avoidance: new Map(),
  };
}

function leaveToCentre(call: Allocate, policy: Policy | null, message: string): Decision {
  const notGranted = call.requests
    .filter((request) => isForProxy(request, policy))
    .map(({ id, count }): NotGranted => ({ request: id, count, reason: "POLICY_STALE", message }));
  return { ...noGrants, notGranted };
}

function grantsAndStarts(
  { application, user }: Caller,
  { attempt, sequence }: Allocate,
  placed: readonly [Request, readonly PolicyNode[]][],
  policy: Policy,
): Omit<Decision, "notGranted"> {
  const localGrants: LocalGrant[] = [];
  const starts: LocalStart[] = [];
  const granted: Granted[] = [];
  for (const [spec, nodes] of placed) {
    const { id: request, role: ownRole, count, size, launch, execution } = spec;
    const role = ownRole ?? request;
    const containers = nodes.map(({ name: node, incarnation }, index) => {
      const container = localContainerId(application, attempt, sequence, request, index);
      if (launch) {
        // The hosting node takes the time of the opening and the user's number from the permit.
        const names = { container, application, user, userNumber: null, openedAtMs: 0, request, role };
        const process = {
          index,
          count,
          run: 1,
          size,
          gpus: [],
          execution,
          launch: withBoundedGrace(policy, launch),
          onCutOff: onCutOffOf(spec),
          imageDigest: null,
          gang: null,
        };
        const order = { type: "StartOrder", number: 0, ...names, ...process } as const;
        starts.push({ node, incarnation, attempt, sequence, order });
      }
      return { id: container, index, node, gpus: [] };
    });
    localGrants.push({ request, nodes: nodes.map(({ name }) => name) });
    granted.push({ type: "Granted", request, role, opportunistic: true, containers, broke: [] });
  }
  return { localGrants, starts, granted };
}
