import type { Outcome } from "../core/messages.generated.js";

/** The cluster said no, or could not be reached. */
export class HeddleError extends Error {
  override readonly name: string = "HeddleError";
  /**
   * A refusal's reason such as BAD_QUEUE, an HTTP error's such as UNAUTHENTICATED, or UNREACHABLE. More may be added.
   */
  readonly reason: string;

  constructor(reason: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** A later attempt has registered for the application. This master must stop, and leave the containers to that one. */
export class FencedError extends HeddleError {
  override readonly name: string = "FencedError";

  constructor(message: string) {
    super("FENCED", message);
  }
}

/** The application has ended, or is ending. */
export class ClosedError extends HeddleError {
  override readonly name: string = "ClosedError";
  readonly outcome: Outcome;

  constructor(outcome: Outcome, message: string) {
    super("CLOSED", `the application has ended as ${outcome}${message && `: ${message}`}`);
    this.outcome = outcome;
  }
}

/** Whether the same call may succeed later, or at another address. */
export function isRetriable(error: unknown): error is HeddleError {
  return error instanceof HeddleError && (error.reason === "UNREACHABLE" || error.reason === "UNAVAILABLE");
}
