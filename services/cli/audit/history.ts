import { setTimeout } from "node:timers/promises";
import { type Command, Option } from "commander";
import type { HistoryEntry, HistoryQuery } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { example, wholeNumber } from "../flags/options.js";
import { type SourceFlags, sourceFlagsOf, withPeriod, withSourceFlags } from "../flags/source.js";
import { jsonText, oneLine, say } from "../terminal/output.js";
import { printAll } from "../terminal/print-all.js";
import { localTime, periodFlags, type Retry, type Source, withSource } from "./source.js";

const waitMs = 20_000;
/** A busy cluster wakes a follower with every batch, whether or not it has a match. */
const followPauseMs = 50;

interface HistoryFlags extends SourceFlags, HistoryQuery {
  readonly follow?: boolean;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withSourceFlags(
    withPeriod(command)
      .argument("[application]", "the same as --application")
      .option("--application <id>", "only events that touched this application")
      .option("--user <name>", "only what this user did, and what touched this user's applications")
      .option("--node <name>", "only events that touched this node")
      .option("--queue <name>", "only events that touched applications in or below this queue")
      .option("--type <types>", "only these event types, joined by commas; all includes the bookkeeping")
      .option("--last <count>", "only the latest events", wholeNumber(1, 10_000))
      .addOption(new Option("-f, --follow", "go on as events come").conflicts("to"))
      .option("--json", "print JSON; with --follow, one event a line"),
  )
    .addHelpText(
      "after",
      example(
        "heddle history sweep-k3x9q0fz1m",
        "heddle history --node n7 --from '1h ago'",
        "heddle history --last 20 -f",
      ),
    )
    .action((id) => history(id, sourceFlagsOf(command)));
}

async function history(id: string | undefined, flags: HistoryFlags): Promise<void> {
  const { application = id, user, node, queue, type, last, follow = false, json } = flags;
  if ((id ?? application) !== application) throw new InputError("name one application, not two");
  const query = { application, user, node, queue, type, last, ...periodFlags(flags) };
  const format = !json ? asText : follow ? asJsonLines : asJson;
  await withSource(flags, (source, retry) => printAll(format(pagesOf(source, query, follow ? retry : null))));
}

type Pages = AsyncIterable<readonly HistoryEntry[]>;

async function* pagesOf(source: Source, query: HistoryQuery, retry: Retry | null): Pages {
  let page = await source.history(query);
  // Without this, the list of a busy cluster would never end.
  const bounded = retry === null ? { ...query, to: query.to ?? String(page.revision) } : query;
  for (;;) {
    if (page.items.length > 0) yield page.items;
    const next = { ...bounded, cursor: page.cursor, waitMs: page.more ? 0 : waitMs };
    if (!page.more && retry === null) return;
    if (!page.more) await setTimeout(followPauseMs);
    page = await (retry === null ? source.history(next) : retry((current) => current.history(next)));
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
