import { limits } from "../core/limits.js";
import type { CallRefusal } from "../core/messages.generated.js";

const statuses = {
  INVALID: 400,
  BAD_QUEUE: 400,
  TOO_OLD: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  UNKNOWN_APPLICATION: 404,
  UNKNOWN_NODE: 404,
  ID_TAKEN: 409,
  FENCED: 409,
  OUT_OF_SEQUENCE: 409,
  TOO_LARGE: 413,
  INTERNAL: 500,
  NODE_UNREACHABLE: 502,
  UNAVAILABLE: 503,
} as const satisfies Record<CallRefusal, number> & Record<string, number>;

export type HttpReason = keyof typeof statuses;

export const httpReasons = Object.keys(statuses) as readonly HttpReason[];

export function statusOf(reason: HttpReason): number {
  return statuses[reason];
}

/** Thrown by a route, it becomes `{ reason, message }` with the reason's status. */
export class HttpError extends Error {
  override readonly name: string = "HttpError";
  readonly reason: HttpReason;

  constructor(reason: HttpReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export function withinMessageLimit(encoded: Buffer): Buffer {
  if (encoded.length <= limits.messageBytes) return encoded;
  throw new HttpError("TOO_LARGE", `the call takes ${encoded.length} bytes, and the limit is ${limits.messageBytes}`);
}
