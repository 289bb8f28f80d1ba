import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import type { ShortLogPage } from "../api/types.js";
import type { TokenKey } from "../auth/key-file.js";
import { reusing } from "../auth/reuse.js";
import { type ApplicationLife, audiences, issueSharedSecretToken, issueToken } from "../auth/tokens.js";
import type { Node } from "../core/model/nodes.js";
import type { State } from "../core/model/state.js";
import { HttpError } from "../http/http-error.js";
import { type AgentCalls, agentTokenTtlMs } from "./agent-calls.js";

interface Owned {
  readonly application: string;
  readonly owner: string;
}

export interface LogRequest extends Owned {
  readonly container: number;
  readonly stream: "stdout" | "stderr" | "order";
  readonly offset: number;
  readonly follow: boolean;
  readonly hold: boolean;
  readonly tailBytes?: number;
}

/** Fetches containers' output from their nodes' agents. */
export class AgentLogs {
  readonly #key: TokenKey;
  readonly #state: State;
  readonly #reused = reusing();
  readonly #agents: AgentCalls;

  constructor(key: TokenKey, state: State, agents: AgentCalls) {
    this.#key = key;
    this.#state = state;
    this.#agents = agents;
  }

  open(node: Node, wanted: LogRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const { container, stream, offset, follow, hold, tailBytes } = wanted;
    const tail = tailBytes === undefined ? "" : `&tailBytes=${tailBytes}`;
    return this.#get(
      node,
      "logs",
      wanted,
      `/${container}?stream=${stream}&offset=${offset}&follow=${follow}&hold=${hold}${tail}`,
      signal,
    );
  }

  async short(node: Node, owned: Owned, containers: readonly number[], signal: AbortSignal): Promise<ShortLogPage> {
    const response = await this.#get(node, "logs", owned, `?containers=${containers.join()}`, signal);
    return json(response).catch(() => {
      throw new HttpError("NODE_UNREACHABLE", `node ${node.name} broke off its answer`);
    }) as Promise<ShortLogPage>;
  }

  /** Those that the node has not yet sent to a gateway. */
  outputs(node: Node, life: ApplicationLife, container: number, signal: AbortSignal): Promise<IncomingMessage> {
    const owned = { application: life.application, owner: life.user };
    return this.#get(node, "outputs", owned, `/${container}?openedAtMs=${life.openedAtMs}`, signal);
  }

  /** The caller's own token can do far more. This one is good for one application, and at that node alone. */
  #tokenFor(node: string, application: string, user: string): Promise<string> {
    const claims = {
      user,
      groups: [],
      role: "user",
      ttlMs: agentTokenTtlMs,
      application,
      audience: audiences.node(node),
    } as const;
    const { sharedSecret } = this.#key;
    if (sharedSecret && !this.#state.nodeKeys.has(node)) return issueSharedSecretToken(sharedSecret, claims);
    const revokedAtMs = this.#state.revokedUsers.get(user);
    return this.#reused(`${node} ${application} ${revokedAtMs} ${user}`, () => issueToken(this.#key, claims));
  }

  async #get(
    node: Node,
    kind: "logs" | "outputs",
    { application, owner }: Owned,
    rest: string,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    const path = `/v1/${kind}/${encodeURIComponent(application)}${rest}`;
    const token = await this.#tokenFor(node.name, application, owner);
    return this.#agents.get(node, { path, token, purpose: `get the ${kind === "logs" ? "log" : kind} from`, signal });
  }
}
