/** The entry point of a `ParserThread`. Anything but a refusal ends the thread, and reaches the server as its error. */
import { parentPort } from "node:worker_threads";
import { InputError } from "../../core/errors.js";
import { HttpError, type HttpReason } from "../http-error.js";
import { type BodyFormat, parseBody } from "./parse.js";

export interface ParseTask {
  readonly bytes: Uint8Array;
  readonly format: BodyFormat;
}

export type ParseOutcome = { readonly value: unknown } | { readonly reason: HttpReason; readonly message: string };

async function outcomeOf({ bytes, format }: ParseTask): Promise<ParseOutcome> {
  try {
    return { value: await parseBody(bytes, format) };
  } catch (error) {
    if (error instanceof HttpError) return { reason: error.reason, message: error.message };
    if (error instanceof InputError) return { reason: "INVALID", message: error.message };
    throw error;
  }
}

parentPort?.on("message", async (task: ParseTask) => parentPort?.postMessage(await outcomeOf(task)));
