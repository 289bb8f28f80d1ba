import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { ApplicationLife } from "../../auth/tokens.js";
import { errorText } from "../../lifecycle/error-text.js";

export interface OwnedContainer extends ApplicationLife {
  readonly container: number;
}

export interface Content {
  readonly bytes: number;
  readonly chunks: AsyncIterable<Buffer>;
}

/** The gateway cannot be reached, or has failed. That may pass. */
export class Outage extends Error {}

/** The gateway has answered, and said no. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const silenceMs = 120_000;

/** A node's calls to the gateway, for its containers' files. Each is tried once. */
export class GatewayLink {
  readonly #url: string;
  readonly #agent: Agent;
  readonly #tokenFor: (life: ApplicationLife) => Promise<string>;

  constructor(url: string, tokenFor: (life: ApplicationLife) => Promise<string>) {
    this.#url = url.trim().replace(/\/+$/, "");
    this.#agent = new (/^https:/i.test(this.#url) ? SecureAgent : Agent)({ keepAlive: true, timeout: 60_000 });
    this.#tokenFor = tokenFor;
  }

  async *download(owner: OwnedContainer, sha256: string, signal: AbortSignal): AsyncIterable<Buffer> {
    const response = await this.#call(owner, `uploads/${sha256}`, null, signal);
    try {
      yield* response;
    } catch (error) {
      throw new Outage(`the gateway at ${this.#url} broke off: ${errorText(error)}`);
    }
  }

  async send(owner: OwnedContainer, kind: "outputs" | "logs", content: Content, signal: AbortSignal): Promise<void> {
    await text(await this.#call(owner, kind, content, signal));
  }

  close(): void {
    this.#agent.destroy();
  }

  async #call(
    owner: OwnedContainer,
    path: string,
    body: Content | null,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    const authorization = `Bearer ${await this.#tokenFor(owner)}`;
    const call = request(`${this.#url}/v1/node-files/${owner.container}/${path}`, {
      method: body ? "PUT" : "GET",
      headers: { authorization, ...(body && { "content-length": body.bytes }) },
      agent: this.#agent,
      signal,
    });
    call.setTimeout(silenceMs, () => call.destroy(new Error("it did not answer in time")));
    // A later error ends the response too.
    call.on("error", () => {});
    if (body) pipeline(body.chunks, call).catch((error: Error) => call.destroy(error));
    else call.end();
    const [response] = (await once(call, "response").catch((error: unknown) => {
      throw new Outage(`cannot reach the gateway at ${this.#url}: ${errorText(error)}`);
    })) as [IncomingMessage];
    // The gateway may answer before it has read the body, whose rest is then of no use.
    response.once("end", () => call.writableEnded || call.destroy());
    const { statusCode = 0 } = response;
    if (statusCode === 200) return response;
    const cause = await text(response)
      .then((answer) => String(JSON.parse(answer).message))
      .catch(() => `status ${statusCode}`);
    throw statusCode < 500
      ? new Refusal(statusCode, cause)
      : new Outage(`the gateway at ${this.#url} failed: ${cause}`);
  }
}
