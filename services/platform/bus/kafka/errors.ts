import { errorFromCode } from "./kafkajs.js";

/** Kafka's error codes that Heddle acts on. */
export const errorCodes = {
  unknownServerError: -1,
  offsetOutOfRange: 1,
  unknownTopic: 3,
  illegalGeneration: 22,
  unknownMember: 25,
  invalidSessionTimeout: 26,
  rebalanceInProgress: 27,
  topicDenied: 29,
  groupDenied: 30,
  topicExists: 36,
  memberIdRequired: 79,
  unknownTopicId: 100,
  inconsistentTopicId: 103,
} as const;

/** A failure that may pass, such as a broker that is away. */
export class PassingError extends Error {
  override readonly name: string = "PassingError";
}

/** kafkajs takes these for final. The last two are newer than it is, and mean only that metadata is stale. */
const passingCodes: readonly unknown[] = [
  errorCodes.unknownServerError,
  errorCodes.unknownTopicId,
  errorCodes.inconsistentTopicId,
];

export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether to try again. An error that nobody marked, such as a TypeError, is final. */
export function mayPass(error: unknown): boolean {
  if (error instanceof PassingError || passingCodes.includes(codeOf(error))) return true;
  return error instanceof Error && "retriable" in error && error.retriable === true;
}

export function deniedError(action: string): Error {
  return new Error(`Kafka does not allow this user to ${action}. "heddle init" prints the ACLs that each role needs.`);
}

/** The error for a code that a broker gave for one partition. `action` is such as "write heddle.events". */
export function partitionError(code: number, action: string): Error {
  if (code === errorCodes.topicDenied) return deniedError(action);
  const error = errorFromCode(code);
  const message = `cannot ${action}: ${error.message}`;
  return passingCodes.includes(code) || mayPass(error) ? new PassingError(message) : new Error(message);
}
