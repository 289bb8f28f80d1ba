import { Agent, type ClientRequest, get, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { Agent as SecureAgent } from "node:https";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { Node } from "../core/model/nodes.js";
import { HttpError } from "../http/http-error.js";

const headersTimeoutMs = 10_000;
/** Long enough for clocks that differ a little. */
export const agentTokenTtlMs = 300_000;

export interface AgentCall {
  readonly path: string;
  readonly token: string;
  /** Completes "cannot … node n1". */
  readonly purpose: string;
  readonly signal: AbortSignal;
}

/** The gateway's connections to nodes' agents. */
export class AgentCalls {
  readonly #plain = new Agent({ keepAlive: true, timeout: 60_000 });
  readonly #secure: SecureAgent;

  constructor(ca: string | Buffer | undefined) {
    this.#secure = new SecureAgent({ keepAlive: true, timeout: 60_000, ca });
  }

  async get(node: Node, call: AgentCall): Promise<IncomingMessage> {
    const response = await this.#send(node, call, {});
    if (response.statusCode !== 200) throw await failureOf(node, call, response);
    return response;
  }

  /** Passes on a WebSocket's opening request. The frames that follow on the socket are the caller's to carry. */
  async upgrade(node: Node, call: AgentCall, key: string): Promise<{ socket: Socket; accept: string }> {
    const headers = {
      connection: "upgrade",
      upgrade: "websocket",
      "sec-websocket-version": "13",
      "sec-websocket-key": key,
    };
    const response = await this.#send(node, call, headers);
    if (response.statusCode !== 101) throw await failureOf(node, call, response);
    return { socket: response.socket.setTimeout(0), accept: `${response.headers["sec-websocket-accept"]}` };
  }

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }

  async #send(node: Node, call: AgentCall, more: OutgoingHttpHeaders): Promise<IncomingMessage> {
    if (node.spec.url === null) throw new HttpError("NOT_FOUND", `node ${node.name} does not serve logs or sessions`);
    const url = new URL(`${node.spec.url.replace(/\/+$/, "")}${call.path}`);
    const agent = url.protocol === "https:" ? this.#secure : this.#plain;
    const headers = { authorization: `Bearer ${call.token}`, ...more };
    return new Promise((resolve, reject) => {
      const request: ClientRequest = get(url, { agent, signal: call.signal, headers }, resolve);
      const timer = setTimeout(() => request.destroy(new Error("it did not answer in time")), headersTimeoutMs);
      request.once("response", () => clearTimeout(timer)).once("close", () => clearTimeout(timer));
      request.once("upgrade", (response, socket, head) => {
        socket.on("error", () => socket.destroy()).unshift(head);
        resolve(response);
      });
      request.on("error", (error: NodeJS.ErrnoException) =>
        reject(unreachable(node, call, error.message || `${error.code}`)),
      );
    });
  }
}

async function failureOf(node: Node, call: AgentCall, response: IncomingMessage): Promise<HttpError> {
  const cause = await text(response)
    .then((body) => String(JSON.parse(body).message))
    .catch(() => `status ${response.statusCode}`);
  if (cause.startsWith("there is no route GET /v1/sessions/")) {
    return new HttpError("INVALID", `cannot ${call.purpose} node ${node.name}: its agent is of an earlier release`);
  }
  if (response.statusCode === 404) return new HttpError("NOT_FOUND", cause);
  return response.statusCode === 400 ? new HttpError("INVALID", cause) : unreachable(node, call, cause);
}

function unreachable({ name, spec }: Node, { purpose }: AgentCall, cause: string): HttpError {
  const { origin } = new URL(`${spec.url}`);
  return new HttpError("NODE_UNREACHABLE", `cannot ${purpose} node ${name} at ${origin}: ${cause}`);
}
