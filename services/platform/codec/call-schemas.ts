import type { Logger } from "pino";
import { type Clock, systemClock } from "../../lifecycle/clock.js";
import { outageBackOff, retry, warnOfOutage } from "../../lifecycle/retry.js";
import { codecs, DecodeError, type Format } from "./codecs.js";
import { fingerprintOf } from "./fingerprint.js";
import { confluentFormat } from "./framings.js";
import type { SchemaRegistry } from "./registry.js";
import { answerFormats } from "./releases.js";
import { namespace } from "./schemas.js";

/** An id that the registry lacked may be given out later. */
const refusalKeptMs = 10_000;

export interface CallSchema {
  readonly fingerprint: string;
  /** In which its callers are answered. */
  readonly replyFormat: Format;
}

export interface CallSchemasOptions {
  readonly registry: Pick<SchemaRegistry, "schemaText" | "publishReplies">;
  /** Of the cluster's topics. A schema has one id under all subjects, so teams need no look-ups of their own. */
  readonly prefix: string;
  readonly log: Pick<Logger, "warn">;
  readonly clock?: Clock;
}

/**
 * What the registry's ids stand for, asked in the background so that no decision waits. avsc compiles a schema to code,
 * so none is ever taken from the registry: an id counts only if it is that of a Call that this version has already.
 */
export class CallSchemas {
  readonly #options: CallSchemasOptions;
  readonly #known = new Map<number, CallSchema | DecodeError>();
  readonly #asking = new Set<number>();
  readonly #closing = new AbortController();

  constructor(options: CallSchemasOptions) {
    this.#options = options;
  }

  /** The schema, or why calls under this id cannot be read. Undefined until the registry has answered `ask`. */
  get(id: number): CallSchema | DecodeError | undefined {
    return this.#known.get(id);
  }

  /** Asks until the registry answers, however long that takes. */
  ask(id: number): void {
    if (this.#asking.has(id) || this.#known.has(id)) return;
    this.#asking.add(id);
    const { log, clock = systemClock } = this.#options;
    const onRetry = warnOfOutage(log, `calls wait for the schema ${id}`);
    const keep = (found: CallSchema | DecodeError): void => {
      this.#asking.delete(id);
      this.#known.set(id, found);
      if (found instanceof DecodeError) clock.after(refusalKeptMs, () => this.#known.delete(id));
    };
    // Every failure is retried, so it rejects only after `close`.
    retry(() => this.#find(id), { backOff: outageBackOff, onRetry, clock, signal: this.#closing.signal }).then(
      keep,
      () => {},
    );
  }

  close(): void {
    this.#closing.abort();
  }

  async #find(id: number): Promise<CallSchema | DecodeError> {
    const { registry, prefix } = this.#options;
    const text = await registry.schemaText(id);
    if (text === null) return new DecodeError(`this is Confluent framing, and the registry has no schema ${id}`);
    const fingerprint = fingerprintOfText(text);
    const reply = new Map(answerFormats("Call", "Reply"))
      .set(codecs.Call.fingerprint, codecs.Reply.fingerprint)
      .get(fingerprint);
    if (reply === undefined) {
      return new DecodeError(
        `the registry's schema ${id} is not the Call of any release that this version reads. Use requests.avsc unchanged`,
      );
    }
    const replyIds = await registry.publishReplies(prefix);
    return { fingerprint, replyFormat: confluentFormat(reply, replyIds.get(reply) as number) };
  }
}

/** Clients write names in full, and primitives as objects. Empty if the text is no schema of the contract's kind. */
function fingerprintOfText(text: string): string {
  const shorten = (_key: string, value: unknown): unknown => {
    if (typeof value === "string") return value.startsWith(`${namespace}.`) ? value.slice(namespace.length + 1) : value;
    const { type, name } = (value ?? {}) as { type?: unknown; name?: unknown };
    return typeof type === "string" && type !== "array" && name === undefined ? type : value;
  };
  try {
    return fingerprintOf(JSON.parse(text, shorten));
  } catch {
    return "";
  }
}
