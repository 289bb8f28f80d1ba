import { Agent, get, type IncomingMessage } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { text } from "node:stream/consumers";
import type { Node } from "../core/state.js";
import { HttpError } from "../platform/relay/http-error.js";
import { issueToken, type TokenKey } from "../platform/tokens.js";

export interface LogRequest {
  readonly application: string;
  readonly owner: string;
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
  readonly #key: TokenKey;
  readonly #plain = new Agent({ keepAlive: true, timeout: 60_000 });
  readonly #secure: SecureAgent;

  constructor(key: TokenKey, ca: string | Buffer | undefined) {
    this.#key = key;
    this.#secure = new SecureAgent({ keepAlive: true, timeout: 60_000, ca });
  }

  async open(node: Node, wanted: LogRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const { application, owner, container, stream, offset, follow, tailBytes } = wanted;
    if (node.spec.url === null) throw new HttpError("NOT_FOUND", `node ${node.name} does not serve logs`);
    const path = `/v1/logs/${encodeURIComponent(application)}/${container}`;
    const url = new URL(
      `${node.spec.url.replace(/\/+$/, "")}${path}?stream=${stream}&offset=${offset}&follow=${follow}`,
    );
    if (tailBytes !== undefined) url.searchParams.set("tailBytes", String(tailBytes));
    // The caller's own token can do far more, and a node has no need of it.
    const token = await issueToken(this.#key, {
      user: owner,
      groups: [],
      role: "user",
      ttlMs: tokenTtlMs,
      application,
    });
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

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }
}
