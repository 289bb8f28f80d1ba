/**
 * A call in Confluent's framing cannot be read before the registry has said what its schema's id stands for. To wait
 * would hold up everyone on its partition, and to pass over it would lose it. So it is copied into the log, where any
 * leader finds it, and is decided from there. Calls under one id keep their order.
 */
import { createHash } from "node:crypto";
import { heldCallsKey } from "../../core/evolve/held-calls.js";
import { limits } from "../../core/limits.js";
import type { CallHeld } from "../../core/messages.generated.js";
import type { Application } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { DecodeError } from "../../platform/codec/codecs.js";
import { isConfluentFormat, schemaIdOf } from "../../platform/codec/framings.js";
import { type Context, clip } from "../decide/context.js";
import type { InputMessage } from "../teams/messages.js";

/** Counted for each held call on top of its value, so that the limit bounds their number too. */
const overheadBytes = 400;
const dayMs = 86_400_000;

export function hold(context: Context, message: InputMessage, bytes: Buffer): void {
  const { state, draft } = context;
  if (bytes.length > limits.messageBytes) {
    throw new DecodeError(`the call has ${bytes.length} bytes, and at most ${limits.messageBytes} are allowed`);
  }
  const call: CallHeld = {
    type: "CallHeld",
    schemaId: schemaIdOf(bytes),
    team: context.senderTeam?.name ?? null,
    digest: createHash("sha256").update(bytes).digest("base64url"),
    partition: message.partition,
    offset: message.offset,
    key: keyOf(message),
    appendedAtMs: message.appendedAtMs ?? draft.timeMs,
    value: bytes.toString("base64"),
  };
  const sameSchema = state.heldCalls.get(heldCallsKey(call));
  // Callers repeat a call until it is answered.
  if (sameSchema?.calls.has(call.digest)) return;
  const own = [...state.heldCalls.values()].filter(({ team }) => team === call.team);
  const heldBytes = own.reduce((sum, { length, calls }) => sum + length + calls.size * overheadBytes, 0);
  if (heldBytes >= limits.heldCallBytes || (sameSchema === undefined && own.length >= limits.heldSchemas)) {
    throw new DecodeError(
      `too many calls already wait for the schema registry, which has yet to give schema ${call.schemaId}`,
    );
  }
  draft.makeRoom(call.value.length + 2 * overheadBytes);
  context.emit(call);
  context.callSchemas?.ask(call.schemaId);
}

/** The held calls that can be decided now. Each must be released before any later input is read. */
export function* readyCalls({ state, callSchemas }: Context): Generator<CallHeld> {
  for (const { schemaId, calls } of state.heldCalls.values()) {
    callSchemas?.ask(schemaId);
    if (callSchemas === null || callSchemas.get(schemaId) !== undefined) yield* calls.values();
  }
}

/** Gives the message as it first came, or null if its team has been removed since. */
export function release({ state, emit }: Context, call: CallHeld): InputMessage | null {
  const { schemaId, digest, partition, offset, key, appendedAtMs } = call;
  emit({ type: "CallReleased", schemaId, team: call.team, digest });
  const team = call.team === null ? undefined : state.teams.get(call.team);
  if (call.team !== null && team === undefined) return null;
  const content = { key: key === null ? null : Buffer.from(key), value: Buffer.from(call.value, "base64") };
  return { topic: "requests", partition, offset, ...content, appendedAtMs, team, wasHeld: true };
}

/** Whether the calls of this application's master may be among the held ones, so that its silence proves nothing. */
export function mayBeHeld({ heldCalls }: State, application: Application): boolean {
  return (
    isConfluentFormat(application.replyFormat) && [...heldCalls.values()].some(({ team }) => team === application.team)
  );
}

/** A held call is refused if a tombstone that could have answered it is gone. So those are kept, for up to a day more. */
export function needsTombstones({ heldCalls }: State, timeMs: number): boolean {
  const oldestMs = Array.from(heldCalls.values(), ({ calls }) => calls.values().next().value?.appendedAtMs ?? 0);
  return oldestMs.length > 0 && Math.min(...oldestMs) > timeMs - dayMs;
}

/** As text of a bounded length, for people. */
export function keyOf({ key }: InputMessage): string | null {
  return key && clip(key.toString("utf8", 0, 4 * limits.idLength), limits.idLength).toWellFormed();
}
