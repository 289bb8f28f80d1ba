import type { HistoryEntry, HistoryQuery } from "../../api/types.js";
import { InputError, present } from "../../core/errors.js";
import type { Batch, Event } from "../../core/messages.generated.js";
import { codecs } from "../../platform/codec/codecs.js";
import { batchAt, LogError } from "../../platform/log/read.js";
import { isIntact } from "../../platform/log/redacted-batch.js";
import type { Store } from "../../platform/store/store.js";
import { oneOf, pageLength } from "../views/paging.js";
import { eventFor, type Viewer } from "../views/privacy.js";
import type { Projection } from "./projection.js";
import { eventTypes, sentenceOf } from "./sentences.js";
import { applicationTerms, everyQueue, type Filter, notableTerms, ownTerms, queueTerm, seek } from "./terms.js";

/** A page ends early after this much of the log, because one event can be very large. */
const mostBytesPerPage = 32 * 1024 * 1024;

interface Subject {
  readonly name: string;
  /** Null for a node. */
  readonly user: string | null;
  readonly terms: readonly string[];
}

export interface Search {
  readonly projection: Projection;
  readonly store: Store;
  readonly viewer: Viewer;
  /** Both revisions are included. */
  readonly first: number;
  readonly last: number;
}

/** Reads from the store only the batches that the projection names. */
export async function findEntries(
  search: Search,
  query: HistoryQuery,
): Promise<{ items: HistoryEntry[]; cursor: string; more: boolean }> {
  const { projection, store, first, last } = search;
  const filter = filterOf(query);
  const reader = codecs.Batch.reader(await store.schemas());
  const subjects = new Map<number, Subject>();
  const backward = query.last !== undefined && !query.cursor;
  const direction = backward ? -1 : 1;
  const limit = pageLength(backward ? query.last : query.limit);
  const [start, skipped] = query.cursor ? parseCursor(query.cursor) : [first, 0];
  const end = start > last ? `${start}.${skipped}` : `${last + 1}.0`;
  const items: HistoryEntry[] = [];
  let bytes = 0;

  let revision = seek(projection, filter, backward ? last : Math.max(first, start), direction);
  while (revision >= first && revision <= last && !(backward && items.length >= limit)) {
    if (!backward && bytes > mostBytesPerPage) return { items, cursor: `${revision}.0`, more: true };
    const stored = await batchAt(store, revision);
    if (stored === null || !isIntact(stored)) {
      throw new LogError(`the log is damaged at revision ${revision}: the batch is missing or does not match its hash`);
    }
    bytes += stored.bytes.length;
    const batch = reader.decode(stored.bytes);
    const matches = matchesIn(projection, batch, filter, subjects);
    for (const { event, position, touched } of backward ? matches.reverse().slice(0, limit - items.length) : matches) {
      if (revision === start && position < skipped) continue;
      if (items.length === limit) return { items, cursor: `${revision}.${position}`, more: true };
      items.push(entryOf(search.viewer, batch, position, event, touched));
    }
    revision = seek(projection, filter, revision + direction, direction);
  }
  return { items: backward ? items.reverse() : items, cursor: end, more: false };
}

function filterOf({ application, user, node, queue, type = "" }: HistoryQuery): Filter {
  const types = [...new Set(type.split(",").filter((name) => name.trim() !== ""))].map((name) =>
    oneOf("an event's type", name, ["all", ...eventTypes]),
  );
  return [
    application !== undefined && [`application:${application}`],
    node !== undefined && [`node:${node}`],
    user !== undefined && [`user:${user}`],
    queue !== undefined && [queueTerm(queue), everyQueue],
    !types.includes("all") && (types.length === 0 ? notableTerms : types.map((name) => `type:${name}`)),
  ].filter((group) => group !== false);
}

function parseCursor(cursor: string): [revision: number, position: number] {
  const parts = /^(\d{1,15})\.(\d{1,9})$/.exec(cursor);
  if (parts === null) throw new InputError("the cursor is not one that an earlier page gave");
  return [Number(parts[1]), Number(parts[2])];
}

function matchesIn(
  projection: Projection,
  { revision, events }: Batch,
  filter: Filter,
  subjects: Map<number, Subject>,
): { event: Event; position: number; touched: Subject[] }[] {
  const row = projection.one<{ keys: string }>("SELECT keys FROM subjects WHERE revision = ?", revision);
  const keys: number[] = JSON.parse(present(row, "a batch's subjects").keys);
  let next = 0;
  return events.flatMap((event, position) => {
    const end = keys.indexOf(0, next);
    const touched = keys.slice(next, end).map((key) => subjects.get(key) ?? loadSubject(projection, key, subjects));
    next = end + 1;
    const own = ownTerms(event);
    const has = (term: string): boolean => own.includes(term) || touched.some(({ terms }) => terms.includes(term));
    return filter.every((group) => group.some(has)) ? [{ event, position, touched }] : [];
  });
}

function loadSubject(projection: Projection, key: number, subjects: Map<number, Subject>): Subject {
  const sql =
    key > 0
      ? "SELECT id AS name, user, queue FROM applications WHERE key = ?"
      : "SELECT name, NULL AS user, '' AS queue FROM nodes WHERE key = ?";
  const row = projection.one<{ name: string; user: string | null; queue: string }>(sql, Math.abs(key));
  const { name, user, queue } = present(row, "an event's subject");
  const subject = { name, user, terms: user === null ? [`node:${name}`] : applicationTerms(name, user, queue) };
  subjects.set(key, subject);
  return subject;
}

function entryOf(viewer: Viewer, batch: Batch, position: number, logged: Event, touched: Subject[]): HistoryEntry {
  const owners = touched.filter(({ user }) => user !== null);
  const event = eventFor(viewer, owners[0]?.user ?? null, logged);
  const applications = owners.map(({ name }) => name);
  if (applications.length === 0 && "application" in event) applications.push(event.application);
  const nodes = touched.filter(({ user }) => user === null).map(({ name }) => name);
  const act = event.type === "AccessRecorded" ? event.access : event;
  const author = "author" in act ? act.author : "user" in act ? act.user : null;
  const text = sentenceOf(event, { applications, nodes });
  return { revision: batch.revision, timeMs: batch.timeMs, position, author, applications, nodes, text, event };
}
