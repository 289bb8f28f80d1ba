import type { LocalOutcome, PollResult } from "../api/types.js";
import type { CallBody } from "../core/messages.generated.js";
import type { Poll } from "../master-protocol/master-service.js";
import type { HeddleError } from "./errors.js";

/** A master, as its connection sees it. */
export interface Inbox {
  /** Where it stands now. The attempt is 0 until it is registered. */
  cursor(): Omit<Poll, "waitMs">;
  receive(reply: PollResult): void;
  local(sequence: number, outcome: LocalOutcome): void;
  /** The call is too large or malformed, and the committer will never see it. */
  unsendable(call: CallBody, error: HeddleError): void;
  /** Something failed that may work later. */
  trouble(error: Error): void;
  /** Nothing more will work. */
  fail(error: HeddleError): void;
}

/** One master's use of a connection. It may lose or repeat a call, and never calls the inbox from within `send`. */
export interface Link {
  send(call: CallBody): void;
  close(): void;
}

/** The way to a cluster, which any number of masters may share. */
export interface Connection {
  /** For the library's own use. */
  link(application: string, inbox: Inbox): Link;
  /** Ends the masters that use it. Their applications run on. */
  close(): Promise<void>;
}
