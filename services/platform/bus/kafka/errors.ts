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
  invalidConfig: 40,
  policyViolation: 44,
  memberIdRequired: 79,
  unknownTopicId: 100,
  inconsistentTopicId: 103,
} as const;

/** A failure that another attempt may not meet, such as a broker that is down. */
export class RetriableError extends Error {
  override readonly name: string = "RetriableError";
}

/** kafkajs does not mark these as retriable. It does not know the last two, which mean only that metadata is stale. */
const retriableCodes: readonly unknown[] = [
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

/** An error that neither Heddle nor kafkajs marked as retriable, such as a TypeError, is fatal. */
export function isRetriable(error: unknown): boolean {
  if (error instanceof RetriableError || retriableCodes.includes(codeOf(error))) return true;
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
  return retriableCodes.includes(code) || isRetriable(error) ? new RetriableError(message) : new Error(message);
}
