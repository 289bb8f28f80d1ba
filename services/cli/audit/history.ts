import { setTimeout } from "node:timers/promises";
import { InputError } from "../../core/errors.js";
import type { HistoryEntry, HistoryQuery } from "../../core/views.js";
import type { SourceFlags } from "../store-flag.js";
import { jsonText, oneLine, say } from "../terminal.js";
import { printAll } from "./output.js";
import { localTime, type Persist, periodFlags, type Source, withSource } from "./source.js";

const waitMs = 20_000;
/** A busy cluster wakes a follower with every batch, whether or not it has a match. */
const followPauseMs = 50;

interface HistoryFlags extends SourceFlags, HistoryQuery {
  readonly follow?: boolean;
  readonly json?: boolean;
}

export async function history(id: string | undefined, flags: HistoryFlags): Promise<void> {
  const { application = id, user, node, queue, type, last, follow = false, json } = flags;
  if ((id ?? application) !== application) throw new InputError("name one application, not two");
  const query = { application, user, node, queue, type, last, ...periodFlags(flags) };
  const format = !json ? asText : follow ? asJsonLines : asJson;
  await withSource(flags, (source, persist) => printAll(format(pagesOf(source, query, follow ? persist : null))));
}

type Pages = AsyncIterable<readonly HistoryEntry[]>;

async function* pagesOf(source: Source, query: HistoryQuery, persist: Persist | null): Pages {
  let page = await source.history(query);
  // Without this, the list of a busy cluster would never end.
  const bounded = persist === null ? { ...query, to: query.to ?? String(page.revision) } : query;
  for (;;) {
    if (page.items.length > 0) yield page.items;
    const next = { ...bounded, cursor: page.cursor, waitMs: page.more ? 0 : waitMs };
    if (!page.more && persist === null) return;
    if (!page.more) await setTimeout(followPauseMs);
    page = await (persist === null ? source.history(next) : persist((current) => current.history(next)));
  }
}

async function* asText(pages: Pages): AsyncIterable<string> {
  const line = ({ timeMs, revision, event, text }: HistoryEntry): string =>
    `${localTime(timeMs)}  ${String(revision).padStart(6)}  ${event.type.padEnd(19)}  ${oneLine(text)}\n`;
  let found = false;
  for await (const entries of pages) {
    found = true;
    yield entries.map(line).join("");
  }
  if (!found) say("no event matches");
}

async function* asJsonLines(pages: Pages): AsyncIterable<string> {
  for await (const entries of pages) yield entries.map((entry) => `${jsonText(entry)}\n`).join("");
}

/** One document, which is never whole in memory. */
async function* asJson(pages: Pages): AsyncIterable<string> {
  const opening = '{"events": [\n';
  let before = opening;
  for await (const entries of pages) {
    yield before + entries.map((entry) => jsonText(entry)).join(",\n");
    before = ",\n";
  }
  yield `${before === opening ? opening : "\n"}]}\n`;
}
