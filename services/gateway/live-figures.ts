import { json } from "node:stream/consumers";
import * as z from "zod";
import type { ContainerView, MomentQuery } from "../api/types.js";
import type { TokenKey } from "../auth/key-file.js";
import { reusing } from "../auth/reuse.js";
import { audiences, issueToken } from "../auth/tokens.js";
import type { Node } from "../core/model/nodes.js";
import type { State } from "../core/model/state.js";
import { type AgentCalls, agentTokenTtlMs } from "./agent-calls.js";

/** Agents measure this often, and a listing waits no longer for one. */
const freshMs = 1_000;
/** A node that did not answer is left alone for this long, so that it does not slow every listing. */
const silentMs = 10_000;
/** No person has this name, since names do not start with a space. */
const reader = " gateway";

const figure = z.number().nonnegative().nullable();
const answer = z.object({
  items: z.array(z.object({ container: z.number(), cpuSeconds: figure, peakMemoryMiB: figure })),
});

type Figures = ReadonlyMap<number, Pick<ContainerView, "cpuSeconds" | "peakMemoryMiB">>;

/** What running containers have used so far. Only their nodes know, and each is asked at most once a second. */
export class LiveFigures {
  readonly #key: TokenKey;
  readonly #state: State;
  readonly #agents: AgentCalls;
  readonly #reused = reusing();
  readonly #recent = new Map<string, Promise<Figures | null>>();

  constructor(key: TokenKey, state: State, agents: AgentCalls) {
    this.#key = key;
    this.#state = state;
    this.#agents = agents;
  }

  /** The figures of a container whose node does not answer stay null, as do those of a past moment. */
  async addTo(containers: readonly ContainerView[], { at }: MomentQuery): Promise<readonly ContainerView[]> {
    if (at !== undefined) return containers;
    const items = containers.map(async (container) => {
      const node =
        container.phase !== "ENDED" && container.startedAtMs !== null && this.#state.nodes.get(container.node);
      return node ? { ...container, ...(await this.#figuresOf(node))?.get(container.id) } : container;
    });
    return Promise.all(items);
  }

  #figuresOf(node: Node): Promise<Figures | null> {
    let figures = this.#recent.get(node.name);
    if (!figures) {
      figures = this.#ask(node).catch(() => null);
      this.#recent.set(node.name, figures);
      void figures.then((found) =>
        setTimeout(() => this.#recent.delete(node.name), found ? freshMs : silentMs).unref(),
      );
    }
    return figures;
  }

  async #ask(node: Node): Promise<Figures> {
    const claims = { user: reader, groups: [], role: "viewer", ttlMs: agentTokenTtlMs } as const;
    const token = await this.#reused(node.name, () =>
      issueToken(this.#key, { ...claims, audience: audiences.node(node.name) }),
    );
    const call = { path: "/v1/measured", token, purpose: "get figures from", signal: AbortSignal.timeout(freshMs) };
    const { items } = answer.parse(await json(await this.#agents.get(node, call)));
    return new Map(items.map(({ container, ...figures }) => [container, figures]));
  }
}
