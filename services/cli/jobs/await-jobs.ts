import type { ApplicationSummary, ContainerView, Submitted } from "../../api/types.js";
import { IndexSet } from "../../core/collections/index-set.js";
import type { Cluster } from "../cluster/connection.js";
import { failedForGood } from "../cluster/listing.js";
import { counted, printJson, showProgress } from "../terminal/output.js";
import { followApplication, ProgressReporter } from "./follow.js";

export interface Awaited {
  readonly id: string;
  /** The requests that were reported as too large at submission. */
  readonly neverFitting?: readonly string[];
  /** If it is known to have ended, so that its containers need not be read. */
  readonly end?: ApplicationSummary;
}

/** Prints a new job's id, and with `wait` sets the exit status to the job's. */
export async function reportSubmitted(
  cluster: Cluster,
  submitted: Submitted,
  flags: { readonly wait?: boolean; readonly json?: boolean },
): Promise<void> {
  const { application: id, neverFits } = submitted;
  if (!flags.json) console.log(id);
  if (!flags.wait) return flags.json ? printJson(submitted) : undefined;
  const [end] = await awaitJobs(cluster, [{ id, neverFitting: neverFits.map(({ request }) => request) }]);
  if (flags.json) printJson({ ...submitted, outcome: end?.outcome, exitCode: end?.exitCode, message: end?.message });
}

/** Shows their progress until all have ended, and sets the exit status to that of the first that did not succeed. */
export async function awaitJobs(cluster: Cluster, jobs: readonly Awaited[]): Promise<ApplicationSummary[]> {
  const progress = new Progress(jobs.length === 1 ? (jobs[0]?.id ?? "") : counted(jobs.length, "application"));
  const follow = async ({ id, neverFitting = [], end: known }: Awaited) => {
    const reporter = new ProgressReporter(cluster, id, false, neverFitting);
    const end =
      known ??
      (await followApplication(cluster, id, {
        reporter,
        onContainer: (container) => progress.container(container),
        onSummary: (summary) => progress.summary(summary),
      }));
    return { end, status: await reporter.reportOutcome(end) };
  };
  const results = await Promise.all(jobs.map(follow)).finally(() => showProgress(""));
  process.exitCode = results.find(({ status }) => status !== 0)?.status ?? 0;
  return results.map(({ end }) => end);
}

/** Counts each index by its last run, since a gang's member that completed may yet run again. */
class Progress {
  readonly #title: string;
  readonly #counts = { completed: 0, failed: 0, running: 0, waiting: 0 };
  readonly #ended = new Map<string, Record<"completed" | "failed", IndexSet>>();
  readonly #summaries = new Map<string, ApplicationSummary>();

  constructor(title: string) {
    this.#title = title;
  }

  container(container: ContainerView): void {
    const { application, request, index, endReason, retried } = container;
    const key = `${application} ${request}`;
    const ended = this.#ended.get(key) ?? { completed: new IndexSet(), failed: new IndexSet() };
    this.#ended.set(key, ended);
    const now = { completed: endReason === "COMPLETED" && !retried, failed: failedForGood(container) };
    for (const way of ["completed", "failed"] as const) {
      this.#counts[way] += Number(now[way]) - Number(ended[way].has(index));
      if (now[way]) ended[way].add(index);
      else ended[way].delete(index);
    }
  }

  summary(summary: ApplicationSummary): void {
    const { live = 0, open = 0, withheld = 0 } = this.#summaries.get(summary.id) ?? {};
    this.#summaries.set(summary.id, summary);
    this.#counts.running += summary.live - live;
    this.#counts.waiting += summary.open + summary.withheld - open - withheld;
    const parts = Object.entries(this.#counts).flatMap(([what, count]) => (count > 0 ? `${count} ${what}` : []));
    showProgress(parts.length > 0 ? `${this.#title}: ${parts.join(", ")}` : "");
  }
}
