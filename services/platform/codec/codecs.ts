import type * as messages from "../../core/messages.generated.js";
import { type Codec, createCodec, type Format } from "./codec.js";
import { fromJson } from "./from-json.js";
import { lazy } from "./lazy.js";
import { answerFormats, releasedSchemas } from "./releases.js";
import { type MessageName, resolvedSchema } from "./schemas.js";

export type { Codec, Format } from "./codec.js";
export { DecodeError, UnknownSchemaError } from "./single-object.js";

export interface MessageCodec<T> extends Codec<T> {
  /** Fills in defaults. Throws an InputError that names the path. */
  fromJson(json: unknown): T;
}

function codecOf<T>(name: MessageName): MessageCodec<T> {
  const codec = createCodec<T>(
    name,
    () => resolvedSchema(name),
    () => releasedSchemas(name),
  );
  return Object.assign(codec, { fromJson: (json: unknown): T => fromJson(name, json) });
}

export const codecs = {
  Call: codecOf<messages.Call>("Call"),
  Reply: codecOf<messages.Reply>("Reply"),
  AdminCall: codecOf<messages.AdminCall>("AdminCall"),
  Heartbeat: codecOf<messages.Heartbeat>("Heartbeat"),
  Assignments: codecOf<messages.Assignments>("Assignments"),
  Signed: codecOf<messages.Signed>("Signed"),
  TrustUpdate: codecOf<messages.TrustUpdate>("TrustUpdate"),
  Proposal: codecOf<messages.Proposal>("Proposal"),
  Batch: codecOf<messages.Batch>("Batch"),
  Marker: codecOf<messages.Marker>("Marker"),
  Announcement: codecOf<messages.Announcement>("Announcement"),
  DeadLetter: codecOf<messages.DeadLetter>("DeadLetter"),
  SnapshotRecord: codecOf<messages.SnapshotRecord>("SnapshotRecord"),
} as const;

function answeredIn(sent: MessageName, answer: MessageName): (bytes: Buffer | null) => Format {
  const released = lazy(() => answerFormats(sent, answer));
  return (bytes) => released().get(codecs[sent].formatOf(bytes) ?? "") ?? codecs[answer].fingerprint;
}

/** From a message that decodes, the format in which its sender reads what the committer sends back. */
export const answerFormatOf = {
  Call: answeredIn("Call", "Reply"),
  AdminCall: answeredIn("AdminCall", "Reply"),
  Heartbeat: answeredIn("Heartbeat", "Assignments"),
} as const;
