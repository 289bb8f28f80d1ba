import { answerFormatOf, codecs, DecodeError, type Format } from "../../platform/codec/codecs.js";
import { framingOf, jsonFormat, schemaIdOf, toSingleObject, unframedError } from "../../platform/codec/framings.js";
import { InvalidCallError, jsonToSingleObject } from "../../platform/codec/json-call.js";
import { decideCall, refuseUnreadable } from "../decide/calls.js";
import type { Context } from "../decide/context.js";
import type { InputMessage } from "../teams/messages.js";
import { hold } from "./held-calls.js";

/** Decides on a message of `requests`, in whichever framing. Throws a DecodeError if it is no call. */
export function takeCall(context: Context, message: InputMessage): void {
  const { value } = message;
  const framing = value && framingOf(value);
  if (value === null || framing === null) throw unframedError(value);
  if (framing === "json") takeJson(context, message, value);
  else if (framing === "confluent") takeConfluent(context, message, value);
  else decide(context, message, value, answerFormatOf.Call(value));
}

function takeJson(context: Context, message: InputMessage, value: Buffer): void {
  const { partition, offset, appendedAtMs: sentAtMs = context.draft.timeMs } = message;
  try {
    // The time tells apart the records that two topics have at one offset.
    const encoded = jsonToSingleObject(value, { nonce: `record-${partition}-${offset}-${sentAtMs}`, sentAtMs });
    decide(context, message, encoded, jsonFormat);
  } catch (error) {
    if (error instanceof InvalidCallError && error.submission !== null) {
      context.senderFormat = jsonFormat;
      refuseUnreadable(context, error.submission, error.problem);
    }
    throw error;
  }
}

function takeConfluent(context: Context, message: InputMessage, value: Buffer): void {
  if (context.callSchemas === null) {
    throw new DecodeError("this is Confluent framing, and no registry is set. Give the committers --schema-registry");
  }
  const schema = context.callSchemas.get(schemaIdOf(value));
  if (schema instanceof DecodeError) throw schema;
  if (schema === undefined) hold(context, message, value);
  else decide(context, message, toSingleObject(value, schema.fingerprint), schema.replyFormat);
}

function decide(context: Context, { appendedAtMs }: InputMessage, singleObject: Buffer, replyFormat: Format): void {
  context.senderFormat = replyFormat;
  decideCall(context, codecs.Call.decode(singleObject), { bytes: singleObject.length, appendedAtMs });
}
