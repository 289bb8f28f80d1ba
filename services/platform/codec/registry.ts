import { InputError } from "../../core/errors.js";
import { errorText } from "../../lifecycle/error-text.js";
import { codecs } from "./codecs.js";
import { releasedSchemas } from "./releases.js";

const timeoutMs = 10_000;
/** Of the codes with which a registry says that it lacks a subject or a schema. Any other 404 is a wrong address. */
const absentCodes: readonly unknown[] = [40401, 40403];

/** The part of Confluent's Schema Registry API that Heddle uses. Each call is one attempt. */
export class SchemaRegistry {
  /** Without the user and password. */
  readonly name: string;
  readonly #headers: Record<string, string> = { "content-type": "application/vnd.schemaregistry.v1+json" };

  constructor(address: string) {
    const url = URL.parse(address.trim());
    if (url === null || !/^https?:$/.test(url.protocol) || /%(?![\da-f]{2})/i.test(url.username + url.password)) {
      throw new InputError("--schema-registry: expected a URL such as https://USER:PASSWORD@registry:8081");
    }
    this.name = url.origin + url.pathname.replace(/\/+$/, "");
    const account = decodeURIComponent(`${url.username}:${url.password}`);
    if (account !== ":") this.#headers.authorization = `Basic ${Buffer.from(account).toString("base64")}`;
  }

  /** Null if no schema has that id. */
  async schemaText(id: number): Promise<string | null> {
    const answer = await this.#call(`/schemas/ids/${id}`);
    if (answer === null || typeof answer.schema === "string") return (answer?.schema as string | undefined) ?? null;
    throw this.#failure("its answer has no schema");
  }

  /** Registers what callers send to the topics with this prefix, and returns its id. */
  publishCall(prefix: string): Promise<number> {
    return this.#publish(`${prefix}requests-value`, codecs.Call.schema);
  }

  /** Registers what callers get, as each release had it, so that today's is the latest. Returns the ids by fingerprint. */
  async publishReplies(prefix: string): Promise<Map<string, number>> {
    const versions = new Map([...releasedSchemas("Reply")].map(([format, read]) => [format, JSON.stringify(read())]));
    const ids = new Map<string, number>();
    for (const [fingerprint, schema] of versions.set(codecs.Reply.fingerprint, codecs.Reply.schema)) {
      ids.set(fingerprint, await this.#publish(`${prefix}replies-value`, schema));
    }
    return ids;
  }

  /** It looks first, so that a user who may only read finds what is there. */
  async #publish(subject: string, schema: string): Promise<number> {
    const path = `/subjects/${subject}`;
    const answer = (await this.#call(path, { schema })) ?? (await this.#call(`${path}/versions`, { schema }));
    const id = answer?.id;
    if (typeof id === "number" && id > 0 && (id | 0) === id) return id;
    throw this.#failure(`it gave no id for ${subject}`);
  }

  async #call(path: string, body?: object): Promise<Record<string, unknown> | null> {
    const request = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
    const signal = AbortSignal.timeout(timeoutMs);
    const response = await fetch(this.name + path, { ...request, headers: this.#headers, signal }).catch((error) => {
      throw this.#failure(errorText(error.cause ?? error));
    });
    const answer = (await response.json().catch(() => null)) as Record<string, unknown> | null;
    if (response.ok && answer !== null) return answer;
    if (response.status === 404 && absentCodes.includes(answer?.error_code)) return null;
    const detail = typeof answer?.message === "string" ? `: ${answer.message.slice(0, 300)}` : "";
    throw this.#failure(`${path} gave status ${response.status}${detail}`);
  }

  #failure(cause: string): Error {
    return new Error(`cannot use the schema registry at ${this.name}: ${cause}`);
  }
}
