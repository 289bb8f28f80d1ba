import type * as messages from "../../core/messages.generated.js";
import { type Codec, createCodec } from "./codec.js";
import { fromJson } from "./from-json.js";
import { releasedSchemas } from "./releases.js";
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
  Proposal: codecOf<messages.Proposal>("Proposal"),
  Batch: codecOf<messages.Batch>("Batch"),
  Marker: codecOf<messages.Marker>("Marker"),
  Announcement: codecOf<messages.Announcement>("Announcement"),
  DeadLetter: codecOf<messages.DeadLetter>("DeadLetter"),
} as const;
