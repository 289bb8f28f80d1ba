import { Agent, get, type IncomingMessage } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { json, text } from "node:stream/consumers";
import type { ShortLogPage } from "../api/types.js";
import { type ApplicationTokens, applicationTokens } from "../auth/application-tokens.js";
import type { TokenKey } from "../auth/tokens.js";
import type { Node } from "../core/model/state.js";
import { HttpError } from "../http/http-error.js";

interface Owned {
  readonly application: string;
  readonly owner: string;
}

export interface LogRequest extends Owned {
  readonly container: number;
  readonly stream: "stdout" | "stderr";
  readonly offset: number;
  readonly follow: boolean;
  readonly tailBytes?: number;
}

const headersTimeoutMs = 10_000;
/** Long enough for clocks that differ a little. */
const tokenTtlMs = 300_000;

/** Fetches containers' output from their nodes' agents. */
export class AgentLogs {
  readonly #tokenFor: ApplicationTokens;
  readonly #plain = new Agent({ keepAlive: true, timeout: 60_000 });
  readonly #secure: SecureAgent;

  constructor(key: TokenKey, ca: string | Buffer | undefined) {
    this.#tokenFor = applicationTokens(key, tokenTtlMs);
    this.#secure = new SecureAgent({ keepAlive: true, timeout: 60_000, ca });
  }

  open(node: Node, wanted: LogRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const { container, stream, offset, follow, tailBytes } = wanted;
    const tail = tailBytes === undefined ? "" : `&tailBytes=${tailBytes}`;
    return this.#get(node, wanted, `/${container}?stream=${stream}&offset=${offset}&follow=${follow}${tail}`, signal);
  }

  async short(node: Node, owned: Owned, containers: readonly number[], signal: AbortSignal): Promise<ShortLogPage> {
    const response = await this.#get(node, owned, `?containers=${containers.join()}`, signal);
    return json(response).catch(() => {
      throw new HttpError("NODE_UNREACHABLE", `node ${node.name} broke off its answer`);
    }) as Promise<ShortLogPage>;
  }

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }

  async #get(node: Node, { application, owner }: Owned, rest: string, signal: AbortSignal): Promise<IncomingMessage> {
    if (node.spec.url === null) throw new HttpError("NOT_FOUND", `node ${node.name} does not serve logs`);
    const url = new URL(`${node.spec.url.replace(/\/+$/, "")}/v1/logs/${encodeURIComponent(application)}${rest}`);
    // The caller's own token can do far more, and a node has no need of it.
    const token = await this.#tokenFor({ application, user: owner });
    const agent = url.protocol === "https:" ? this.#secure : this.#plain;
    const unreachable = (cause: string): HttpError =>
      new HttpError("NODE_UNREACHABLE", `cannot get the log from node ${node.name} at ${url.origin}: ${cause}`);

    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = get(url, { agent, signal, headers: { authorization: `Bearer ${token}` } }, resolve);
      const timer = setTimeout(() => request.destroy(new Error("it did not answer in time")), headersTimeoutMs);
      request.once("response", () => clearTimeout(timer)).once("close", () => clearTimeout(timer));
      request.on("error", (error: NodeJS.ErrnoException) => reject(unreachable(error.message || `${error.code}`)));
    });
    if (response.statusCode === 200) return response;
    const cause = await text(response)
      .then((body) => String(JSON.parse(body).message))
      .catch(() => `status ${response.statusCode}`);
    throw response.statusCode === 404 ? new HttpError("NOT_FOUND", cause) : unreachable(cause);
  }
}
