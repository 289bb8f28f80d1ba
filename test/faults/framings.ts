// Simulated users call in all three framings. The schema registry is a double that is often slow or away.
import type { Call, Reply } from "../../services/core/messages.generated.js";
import { type Clock, sleep } from "../../services/lifecycle/clock.js";
import type { CallSchemasOptions } from "../../services/platform/codec/call-schemas.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { type Framing, framingOf, toSingleObject } from "../../services/platform/codec/framings.js";
import type { World } from "./world.js";

const [callId, replyId] = [1, 2];

export function encodeCall(framing: Framing, call: Call): Buffer {
  if (framing === "json") return Buffer.from(JSON.stringify(call));
  const bytes = codecs.Call.encode(call);
  return framing === "confluent" ? Buffer.concat([Buffer.of(0, 0, 0, 0, callId), bytes.subarray(10)]) : bytes;
}

export function decodeReply(bytes: Buffer | null): Reply {
  const framing = bytes && framingOf(bytes);
  if (framing === "json") return JSON.parse(String(bytes));
  return codecs.Reply.decode(
    bytes && framing === "confluent" ? toSingleObject(bytes, codecs.Reply.fingerprint) : bytes,
  );
}

export function registryDouble({ random }: World, clock: Clock): CallSchemasOptions["registry"] {
  return {
    async schemaText() {
      await sleep(clock, random.pick([5, 500, 5_000]));
      if (random.chance(0.3)) throw new Error("the registry is away");
      return codecs.Call.schema;
    },
    publishReplies: async () => new Map([[codecs.Reply.fingerprint, replyId]]),
  };
}
