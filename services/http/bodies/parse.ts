/** From a body's bytes to what a route works with. It runs on the server's thread or on a worker, to the same result. */
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Call, CallBody, QueueSpec } from "../../core/messages.generated.js";
import type { Job } from "../../formats/job-file.js";
import { codecs } from "../../platform/codec/codecs.js";
import { hasTooManyValues } from "../../platform/codec/from-json.js";
import { HttpError, withinMessageLimit } from "../http-error.js";

/** Who calls, as their token says, and for which application. */
export type Caller = Pick<Call, "application" | "user" | "groups">;

export type BodyFormat =
  | { readonly kind: "jobFile" }
  | { readonly kind: "queueFile" }
  | { readonly kind: "call"; readonly type: CallBody["type"]; readonly caller: Caller };

export type Parsed<Format extends BodyFormat> = Format extends { kind: "call"; type: infer Type }
  ? Extract<CallBody, { type: Type }>
  : Format extends { kind: "jobFile" }
    ? Job
    : QueueSpec[];

/** A body of this size is parsed in a few milliseconds, whatever it holds. */
export const smallJsonBytes = 32 * 1024;
const smallYamlBytes = 4 * 1024;

export function isQuickToParse(bytes: Buffer, { kind }: BodyFormat): boolean {
  if (kind === "call") return bytes.length <= smallJsonBytes;
  const mayHaveAliases = bytes.includes("&") && bytes.includes("*");
  return bytes.length <= smallYamlBytes && !mayHaveAliases;
}

/** The file readers are loaded when needed, because a node's proxy never needs them. */
export async function parseBody(bytes: Uint8Array, format: BodyFormat): Promise<Parsed<BodyFormat>> {
  switch (format.kind) {
    case "jobFile":
      return (await import("../../formats/job-file.js")).readJobFile(textOf(bytes), "job");
    case "queueFile":
      return (await import("../../formats/queue-file.js")).readQueueFile(textOf(bytes), "queues");
    case "call":
      return parseCall(bytes, format.type, format.caller);
  }
}

/** An empty body is an empty object. */
export function parseJsonObject(bytes: Uint8Array): Record<string, unknown> {
  const text = textOf(bytes).trim() || "{}";
  if (bytes.length > smallJsonBytes && hasTooManyValues(text)) {
    throw new HttpError("TOO_LARGE", `a body's limit is ${limits.bodyValues} values and ${limits.bodyObjects} objects`);
  }
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new InputError(`the body is not JSON: ${(error as Error).message}`);
  }
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw new InputError("the body must be a JSON object");
}

/** Checks the fields against the schema, and fills in its defaults. */
function parseCall(bytes: Uint8Array, type: CallBody["type"], caller: Caller): CallBody {
  const opensApplication = type === "Register" || type === "Submit";
  const fields = { ...(opensApplication && { sentAtMs: Date.now() }), ...parseJsonObject(bytes), type };
  const call = codecs.Call.fromJson({ ...caller, body: fields });
  if ("nonce" in call.body && call.body.nonce === "") throw new InputError("nonce may not be empty");
  // The relay checks this too, but by then the server's thread has paid for copying and encoding the call.
  if (bytes.length > smallJsonBytes) withinMessageLimit(codecs.Call.encode(call));
  return call.body;
}

function textOf(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new InputError("the body is not UTF-8 text");
  }
}
