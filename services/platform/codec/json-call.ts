import { isUtf8 } from "node:buffer";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Call, Submit } from "../../core/messages.generated.js";
import { codecs, DecodeError } from "./codecs.js";
import { hasTooManyValues } from "./from-json.js";

/** JSON that does not fit the schema of a Call. */
export class InvalidCallError extends DecodeError {
  /** It may quote the caller's values, so unlike `message` it is not for a service's log. */
  readonly problem: string;
  /** If it was meant as a Submit and names its application: who sent it, in a Submit without requests. */
  readonly submission: Call | null;

  constructor(problem: string, submission: Call | null) {
    super("the JSON is not a Call");
    this.problem = problem;
    this.submission = submission;
  }
}

/**
 * From bytes that start a JSON object to the same call in single-object encoding, which is what limits count and the log
 * holds. A Submit takes the fields of `record` that it lacks.
 */
export function jsonToSingleObject(bytes: Buffer, record: Pick<Submit, "nonce" | "sentAtMs">): Buffer {
  const json = parseObject(bytes);
  const body =
    (json.body as { type?: unknown } | null)?.type === "Submit" ? { ...record, ...(json.body as object) } : null;
  try {
    return codecs.Call.encode(codecs.Call.fromJson(body === null ? json : { ...json, body }));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const { application, user } = json;
    if (body === null || typeof application !== "string") throw new InvalidCallError(error.message, null);
    const nonce = typeof body.nonce === "string" ? body.nonce : record.nonce;
    const submit = { type: "Submit", ...record, nonce, requests: [] };
    const submission = codecs.Call.fromJson({ application, user: typeof user === "string" ? user : "", body: submit });
    throw new InvalidCallError(error.message, submission);
  }
}

function parseObject(bytes: Buffer): Record<string, unknown> {
  if (!isUtf8(bytes)) throw new DecodeError("the JSON is not UTF-8 text");
  const text = bytes.toString().trim();
  if (bytes.length > limits.bodyBytes || hasTooManyValues(text)) {
    const { bodyBytes, bodyValues, bodyObjects } = limits;
    throw new DecodeError(`JSON's limit is ${bodyBytes} bytes, ${bodyValues} values and ${bodyObjects} objects`);
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message may quote the text.
    const place = / at position \d+/.exec((error as Error).message)?.[0] ?? "";
    const isCut = !text.endsWith("}");
    const advice = isCut ? ". It is cut short: most tools send each line as a message, so put a call on one line" : "";
    throw new DecodeError(`the JSON has a syntax error${place}${advice}`);
  }
}
