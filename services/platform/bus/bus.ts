/** Topic names, without the cluster's prefix. */
export const topics = [
  "requests",
  "forwarded",
  "admin",
  "heartbeats",
  "proposals",
  "events",
  "replies",
  "assignments",
  "starts",
  "dead-letters",
] as const;

export type Topic = (typeof topics)[number];

/** All that a master uses. A team has these of its own, with one partition each. */
export const masterTopics: readonly Topic[] = ["requests", "replies"];

/** Stands between the cluster's prefix and the name of a team's topic. Without a name, it is what all teams' share. */
export function teamPrefix(team?: string): string {
  return team === undefined ? "teams." : `teams.${team}.`;
}

/** Whether the committer reads the topic exactly once, by offsets that it keeps in the log. */
export function isReadOnce(topic: Topic): topic is "requests" | "forwarded" | "admin" {
  return topic === "requests" || topic === "forwarded" || topic === "admin";
}

export interface Outgoing {
  readonly topic: Topic;
  readonly key: string | null;
  /** By default the murmur2 partition of the key, or 0 without one. */
  readonly partition?: number;
  readonly value: Buffer;
  /** The name of the value's record, for other people's consumers. On Kafka it is the header `type`. */
  readonly type?: string;
}

export interface Incoming {
  readonly topic: Topic;
  readonly partition: number;
  readonly offset: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  /** By the broker's clock, since 1970. A bus on which no message waits for a reader leaves it out. */
  readonly appendedAtMs?: number;
  /** Why the bus has no key or value for it. It then stands for all the messages that were packed with it. */
  readonly unreadable?: string;
}

export interface Source {
  readonly topic: Topic;
  readonly partition: number;
  /** An offset outside the partition's range is an `OffsetOutOfRangeError`, never a silent reset. */
  readonly from: number | "start" | "end";
}

export interface Subscription {
  /** Rejects if it has died and will not recover, as when its handler throws. Resolves after `close`. */
  readonly done: Promise<void>;
  close(): Promise<void>;
}

export class OffsetOutOfRangeError extends Error {
  override readonly name: string = "OffsetOutOfRangeError";
}

export type TeamBus = Pick<Bus, "identity" | "send" | "read" | "close">;

/** Carries messages between services. */
export interface Bus {
  /** Changes when the Kafka cluster or an input topic is replaced. Null if messages die with the process. */
  identity(): Promise<string | null>;

  partitionCount(topic: Topic): number;

  /** The oldest offset that a partition keeps, and the one that its next message will get. */
  offsetRange(place: Pick<Source, "topic" | "partition">): Promise<{ readonly start: number; readonly end: number }>;

  /**
   * Resolves once the bus has all the messages for good. Calls may overlap, and each partition gets its messages
   * in the order of the calls. It retries through an outage, so a message can arrive twice. It rejects after
   * `close`, when too much is waiting, or when no retry can help.
   */
  send(messages: readonly Outgoing[]): Promise<void>;

  /**
   * Resolves once the positions are fixed, so that whatever is sent afterwards is delivered. The handler gets each
   * partition's messages in order and once each, and is not called again until its promise settles. Offsets go back
   * only if a broker has lost the end of a partition, and has given their numbers to other messages.
   */
  read(sources: readonly Source[], handler: (messages: Incoming[]) => void | Promise<void>): Promise<Subscription>;

  /** A team's topics, as a bus of their own that fails alone. The caller closes it. */
  openTeam(team: string): Promise<TeamBus>;

  /** Joins the allocators, among whom the partitions of `requests` are assigned. An assignment holds until the next. */
  share(onChange: (partitions: readonly number[]) => void): Promise<Subscription>;

  close(): Promise<void>;
}
