/** Something a user sent or typed is wrong. The message names the place and the cause, and is shown as it is. */
export class InputError extends Error {
  override readonly name: string = "InputError";
}

/** Assertions stay on in production: a service whose state is wrong must stop, not carry on. */
export function assert(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(`assertion failed: ${message}`);
}

/** The value, which an invariant says is there. */
export function present<T>(value: T | null | undefined, what: string): T {
  if (value === undefined || value === null) throw new Error(`assertion failed: ${what} is missing`);
  return value;
}
