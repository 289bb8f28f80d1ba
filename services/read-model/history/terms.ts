import type { Event } from "../../core/messages.generated.js";
import type { Application } from "../../core/model/applications.js";
import type { Node } from "../../core/model/nodes.js";
import type { Projection } from "./projection.js";

/** Events that the protocol needs and that tell people nothing. The history shows them only when asked. */
const bookkeeping: ReadonlySet<Event["type"]> = new Set([
  "BatchRedacted",
  "CallAccepted",
  "CallReleased",
  "NoticesAcknowledged",
  "LocalReportsSettled",
  "ProposalAnswered",
  "AdminCallAnswered",
  "RetryDeclined",
  "VictimsSettled",
  "RequestsForgotten",
  "TombstonesForgotten",
]);

/** Frequent events whose own terms, but for their type, are among those of their subjects, and need not be listed. */
const coveredBySubjects: ReadonlySet<Event["type"]> = new Set([
  "ContainerDemoted",
  "ContainerEnded",
  "ContainerLaunched",
  "ContainerPromoted",
  "ContainerStarted",
  "ContainersGranted",
  "ContainersStopped",
  "ProposalAnswered",
  "RequestsAdded",
]);

const notable = "notable";
export const notableTerms: readonly string[] = [notable];
/** A new queue tree concerns every queue. */
export const everyQueue = "queue:*";

export function applicationTerms(id: string, user: string, queue: string): string[] {
  const names = queue.split(".");
  const queues = names.flatMap((name, i) => [`queue:${name}`, `queue:${names.slice(0, i + 1).join(".")}`]);
  return [`application:${id}`, `user:${user}`, ...queues];
}

/** A queue is named by its path, with or without "root.", or by its own name. */
export function queueTerm(queue: string): string {
  return queue.includes(".") && !queue.startsWith("root.") ? `queue:root.${queue}` : `queue:${queue}`;
}

export function tokenTerm(tokenId: string): string {
  return `token:${tokenId}`;
}

/** The terms that the event's own fields give. A refused call, for one, has no application to take them from. */
export function ownTerms(event: Event): string[] {
  const terms = [`type:${event.type}`];
  if (!bookkeeping.has(event.type)) terms.push(notable);
  if ("application" in event) terms.push(`application:${event.application}`);
  if ("user" in event && event.user !== null) terms.push(`user:${event.user}`);
  if ("author" in event && event.author !== null) terms.push(`user:${event.author}`);
  if (event.type === "CallHeld" && event.key !== null) terms.push(`application:${event.key}`);
  if (event.type === "ApplicationRedacted") terms.push(...event.runs.map((id) => `application:${id}`));
  if (event.type === "QueuesApplied") terms.push(everyQueue);
  if (event.type === "AccessRecorded") {
    const { user, tokenId, kind, application } = event.access;
    if (application) terms.push(`application:${application}`);
    if (user !== null) terms.push(`user:${user}`);
    if (tokenId !== null && kind !== "REFUSAL") terms.push(tokenTerm(tokenId));
  }
  return terms;
}

/** An application or a node, with the lists of revisions that its terms have. */
interface Subject {
  readonly lists: readonly number[][];
  revision: number;
  event: number;
}

/** Indexes revisions, not events: a batch of a thousand starts on one node adds one number for that node. */
export class TermWriter {
  readonly #projection: Projection;
  readonly #lists = new Map<string, number[]>();
  readonly #subjects = new Map<number, Subject>();
  readonly #typesSeen = new Set<string>();
  #batches: [revision: number, keys: string][] = [];
  #keys: number[] = [];
  #revision = 0;
  #event = 0;

  constructor(projection: Projection) {
    this.#projection = projection;
  }

  beginBatch(revision: number): void {
    this.#revision = revision;
    this.#typesSeen.clear();
  }

  touchApplication({ ordinal, id, user, queue }: Application): void {
    this.#touch(ordinal, this.#subjects.get(ordinal) ?? this.#add(ordinal, applicationTerms(id, user, queue.path)));
  }

  touchNode({ ordinal, name }: Node): void {
    this.#touch(-ordinal, this.#subjects.get(ordinal) ?? this.#add(ordinal, [`node:${name}`]));
  }

  endEvent(event: Event): void {
    this.#keys.push(0);
    this.#event++;
    if (coveredBySubjects.has(event.type) && this.#typesSeen.has(event.type)) return;
    this.#typesSeen.add(event.type);
    for (const term of ownTerms(event)) this.#note(this.#listOf(term));
  }

  endBatch(): void {
    this.#batches.push([this.#revision, JSON.stringify(this.#keys)]);
    this.#keys = [];
  }

  /** Whether the latest batch has the term. Only until `forget`. */
  latestHas(term: string): boolean {
    return this.#lists.get(term)?.at(-1) === this.#revision;
  }

  write(written: number): void {
    const addKeys = this.#projection.statement("INSERT OR IGNORE INTO subjects VALUES (?, ?)");
    for (const row of this.#batches) addKeys.run(row);
    const addRun = this.#projection.statement("INSERT INTO terms VALUES (?, ?, ?)");
    for (const [term, list] of this.#lists) {
      const revisions = list.filter((revision) => revision > written);
      if (revisions.length > 0) addRun.run(term, revisions.at(-1), JSON.stringify(revisions));
    }
  }

  forget(): void {
    this.#lists.clear();
    this.#subjects.clear();
    this.#batches = [];
  }

  #touch(key: number, subject: Subject): void {
    if (subject.event === this.#event) return;
    subject.event = this.#event;
    this.#keys.push(key);
    if (subject.revision === this.#revision) return;
    subject.revision = this.#revision;
    for (const list of subject.lists) this.#note(list);
  }

  #add(ordinal: number, terms: readonly string[]): Subject {
    const subject = { lists: terms.map((term) => this.#listOf(term)), revision: 0, event: -1 };
    this.#subjects.set(ordinal, subject);
    return subject;
  }

  #listOf(term: string): number[] {
    const list = this.#lists.get(term) ?? [];
    this.#lists.set(term, list);
    return list;
  }

  #note(list: number[]): void {
    if (list.at(-1) !== this.#revision) list.push(this.#revision);
  }
}

/** Every group must have a term that is there. */
export type Filter = readonly (readonly string[])[];

/** The nearest revision from `start` on, in that direction, that passes. It is infinite if there is none. */
export function seek(projection: Projection, filter: Filter, start: number, direction: 1 | -1): number {
  const nearest = direction === 1 ? Math.min : Math.max;
  let revision = start;
  for (let agreed = 0, i = 0; agreed < filter.length && Number.isFinite(revision); i = (i + 1) % filter.length) {
    const found = nearest(...(filter[i] ?? []).map((term) => seekTerm(projection, term, revision, direction)));
    agreed = found === revision ? agreed + 1 : 1;
    revision = found;
  }
  return revision;
}

function seekTerm(projection: Projection, term: string, start: number, direction: 1 | -1): number {
  const onward = "SELECT revisions FROM terms WHERE term = ? AND last >= ? ORDER BY last LIMIT 1";
  const run: number[] = JSON.parse(projection.one<{ revisions: string }>(onward, term, start)?.revisions ?? "[]");
  if (direction === 1) return run.find((revision) => revision >= start) ?? Infinity;
  const back = "SELECT last FROM terms WHERE term = ? AND last < ? ORDER BY last DESC LIMIT 1";
  return (
    run.findLast((revision) => revision <= start) ??
    projection.one<{ last: number }>(back, term, start)?.last ??
    -Infinity
  );
}
