import { timingSafeEqual } from "node:crypto";
import { isSignedBy, MessageKey, macOf, signingPart } from "../../auth/key-pair.js";
import { signPermit } from "../../auth/permits.js";
import type { ApplicationLife } from "../../auth/tokens.js";
import { isLifeRevoked, lifeInLog } from "../../auth/trust.js";
import type { Call, Event, Introduction, Signed, TrustUpdate } from "../../core/messages.generated.js";
import type { Application } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import type { Topic } from "../../platform/bus/bus.js";
import { partitionOf } from "../../platform/bus/partition.js";
import { DecodeError } from "../../platform/codec/codecs.js";
import type { Context } from "../decide/context.js";
import type { Draft } from "../draft.js";
import { Bulletins, tellNodes } from "./bulletins.js";
import { decideIntroduction } from "./joining.js";

const permitRenewalMs = 60_000;
/** A permit is judged by the wall clock of the node that hosts the container. */
const clockToleranceMs = 240_000;

export interface NodeGateOptions {
  readonly state: State;
  readonly draft: Draft;
  partitionCount(topic: Topic): number;
  /** A random UUID. */
  newId(): string;
}

/** What the leader has agreed with one node's key. */
interface Session {
  readonly key: string;
  readonly secret: Buffer;
  /** When the node's proxy is due a new permit, on the cluster's clock. */
  permitsDueMs: WeakMap<Application, number> | null;
}

/**
 * Checks which node sent an input, before the input is decided. All nodes share one Kafka user, so ACLs cannot tell.
 *
 * A signature takes about 30 times as long to check as a MAC, so heartbeats carry a MAC. Its secret is agreed between
 * the node's key and one that the leader makes for its term, and so no committer has a secret to keep. A forwarded call
 * may wait for a later leader, and is signed.
 */
export class NodeGate {
  readonly #options: NodeGateOptions;
  readonly #sessions = new Map<string, Session>();
  /** Null until some node has a key. */
  #term: { readonly key: MessageKey; readonly bulletins: Bulletins } | null = null;

  constructor(options: NodeGateOptions) {
    this.#options = options;
    if (options.state.nodeKeys.size > 0) this.#beginTerm();
  }

  /** Takes each event once the state has it. */
  note(event: Event): void {
    this.#term?.bulletins.note(event);
    if (event.type === "NodeKeyAccepted" && this.#term === null) this.#beginTerm();
    if (event.type === "NodeRevoked" || event.type === "NodeForgotten") this.#sessions.delete(event.node);
  }

  sendBulletins(): void {
    this.#term?.bulletins.send();
  }

  /** Whether a heartbeat that names this node is to be decided. Throws a `DecodeError` for a forgery. */
  admitHeartbeat(context: Context, node: string, envelope: Signed | null): boolean {
    if (envelope === null) return this.#checkUnsigned(node);
    if (envelope.node !== node) throw new DecodeError(`a heartbeat in the name of ${node} is from another node`);
    const { introduction } = envelope;
    const admitted = introduction ? this.#checkIntroduction(context, envelope, introduction) : this.#checkMac(envelope);
    const bulletins = this.#term?.bulletins;
    const after = bulletins?.shortfall(envelope.term, envelope.entries) ?? null;
    if (after !== null) bulletins?.want(this.#partitionOf(node), after);
    return admitted;
  }

  /**
   * Throws a `DecodeError` unless the node may make this call. No refusal is sent, since the application's own master
   * would take it for the answer to one of its calls.
   */
  requireCallAllowed({ node, payload, proof }: Signed, call: Call): ApplicationLife {
    const { state } = this.#options;
    const key = state.nodeKeys.get(node)?.key;
    if (key === undefined || call.proxy !== node || !isSignedBy(signingPart(key), payload, proof)) {
      throw new DecodeError("the call is not signed by the node that it names");
    }
    const life = lifeInLog(state, call.application, node);
    if (life?.user !== call.user)
      throw new DecodeError(`node ${node} called for an application that does not run there`);
    if (isLifeRevoked(state, life)) throw new DecodeError(`node ${node} called with a token that has been revoked`);
    return life;
  }

  /** To be called when the node's proxy is sent a policy. The permit lasts at least as long as that. */
  renewPermit({ state, settings, draft }: Context, node: string, life: ApplicationLife): void {
    const session = this.#sessionOf(node);
    const application = state.applications.get(life.application);
    if (session === null || application === undefined || this.#term === null) return;
    session.permitsDueMs ??= new WeakMap();
    if (draft.clockMs < (session.permitsDueMs.get(application) ?? -Infinity)) return;
    session.permitsDueMs.set(application, draft.clockMs + permitRenewalMs);
    const untilMs = draft.timeMs + settings.policyValidForMs + permitRenewalMs + clockToleranceMs;
    const { userNumber } = application;
    this.#tell(node, signPermit(this.#term.key, { nodeKey: session.key, ...life, userNumber, untilMs }));
  }

  /** Agents of release 0.1.0 do not sign. Those that were in the list before the log had a key may stay until they do. */
  #checkUnsigned(node: string): boolean {
    const { clusterKeys, nodeKeys, nodes } = this.#options.state;
    if (clusterKeys.size === 0 || (nodes.has(node) && !nodeKeys.has(node))) return true;
    throw new DecodeError(`a heartbeat in the name of ${node} is not signed`);
  }

  #checkIntroduction(context: Context, { node, payload, proof }: Signed, introduction: Introduction): boolean {
    const { key } = introduction;

    if (!/^[\w-]{43}\.[\w-]{43}$/.test(key) || !isSignedBy(signingPart(key), payload, proof)) {
      throw new DecodeError(`an introduction in the name of ${node} is not signed with its key`);
    }
    const cause = decideIntroduction(context, node, introduction);
    if (cause !== null) this.#tell(node, { type: "Denial", nodeKey: key, ...cause });
    // An agent that has restarted has lost its permits.
    else this.#sessions.delete(node);
    return cause === null;
  }

  /** A MAC for an earlier leader cannot be checked. Its node gets this one's bulletin, and repeats what it had to say. */
  #checkMac({ node, term, payload, proof }: Signed): boolean {
    const session = this.#sessionOf(node);
    if (session !== null && term !== this.#term?.bulletins.term) return false;
    const expected = session && macOf(session.secret, payload);
    if (expected?.length === proof.length && timingSafeEqual(expected, proof)) return true;
    this.#tell(node, { type: "Challenge", node });
    throw new DecodeError(`a heartbeat in the name of ${node} is not from a key that the log has for it`);
  }

  #sessionOf(node: string): Session | null {
    const key = this.#options.state.nodeKeys.get(node)?.key;
    if (key === undefined || this.#term === null) return null;
    const known = this.#sessions.get(node);
    if (known?.key === key) return known;
    try {
      const session = { key, secret: this.#term.key.agreeWith(key), permitsDueMs: null };
      this.#sessions.set(node, session);
      return session;
    } catch {
      // Some X25519 keys agree no secret. No agent makes one.
      return null;
    }
  }

  #beginTerm(): void {
    const { state, draft, newId, partitionCount } = this.#options;
    const key = new MessageKey(`${newId()} ${newId()}`);
    this.#term = { key, bulletins: new Bulletins(state, draft, key.publicKey, partitionCount("assignments")) };
  }

  #tell(node: string, body: TrustUpdate["body"]): void {
    tellNodes(this.#options.draft, this.#partitionOf(node), body);
  }

  #partitionOf(node: string): number {
    return partitionOf(node, this.#options.partitionCount("assignments"));
  }
}
