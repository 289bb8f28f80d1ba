import { setTimeout } from "node:timers/promises";
import type { ApplicationSummary, ContainerView, RejectionView } from "../../api/types.js";
import { readFallbackNote } from "../../core/model/work-folder.js";
import type { Cluster } from "../cluster/connection.js";
import { counted, say } from "../terminal/output.js";
import { nameOf } from "./container-output.js";

export interface FollowOptions {
  onContainer?(container: ContainerView): void;
  /** After the containers that changed with it. */
  onSummary?(application: ApplicationSummary): void;
  /** Reports waiting, retries, failures and rejections. */
  readonly reporter?: ProgressReporter;
}

/** After this long without a change, the reasons for waiting are printed. */
const explainAfterMs = 1_500;
const longPollMs = 20_000;
/** A busy job changes with every batch of the log. After this many changes, polls are spaced to fetch many at once. */
const unbatchedChanges = 100;
/** The space grows with the changes that have been seen, so that it stays small beside the time they took. */
const batchDelayMs = (seen: number): number => Math.min(250, seen / 2);
/** Beyond this many ended containers, the user is pointed to `heddle status`. */
const mostEndingsReported = 20;

/** Resolves when the application has finished and every change has been seen. It retries while the gateway is away. */
export async function followApplication(
  cluster: Cluster,
  id: string,
  { onContainer, onSummary, reporter }: FollowOptions,
): Promise<ApplicationSummary> {
  let cursor = 0;
  let seen = 0;
  // Null while there is nothing more to explain.
  let explainAtMs: number | null = reporter ? performance.now() + explainAfterMs : null;
  for (;;) {
    const waitMs: number = explainAtMs === null ? longPollMs : Math.max(0, Math.ceil(explainAtMs - performance.now()));
    const changes = await cluster.retry((client) => client.changes(id, { cursor, waitMs }));
    for (const container of changes.containers) {
      onContainer?.(container);
      reporter?.container(container);
    }
    onSummary?.(changes.application);
    if (changes.application.state === "FINISHED" && !changes.more) return changes.application;
    cursor = changes.cursor;
    seen += changes.containers.length;
    if (seen > unbatchedChanges && !changes.more) await setTimeout(batchDelayMs(seen));
    if (!reporter) continue;
    if (changes.containers.length > 0 || explainAtMs === null) explainAtMs = performance.now() + explainAfterMs;
    else if (performance.now() >= explainAtMs)
      explainAtMs = (await reporter.explainWaiting()) ? null : performance.now() + explainAfterMs;
  }
}

/** Prints the progress of an application on standard error, for the person who waits for it. */
export class ProgressReporter {
  readonly #cluster: Cluster;
  readonly #id: string;
  readonly #quiet: boolean;
  readonly #reported = new Set<string>();
  #endings = 0;
  #explanations = 0;

  /** `neverFitting` names the requests that were reported as too large at submission. */
  constructor(cluster: Cluster, id: string, quiet: boolean, neverFitting: readonly string[]) {
    this.#cluster = cluster;
    this.#id = id;
    this.#quiet = quiet;
    for (const request of neverFitting) this.#reported.add(`${request} NEVER_FITS`);
  }

  container(container: ContainerView): void {
    const { id, endReason, retried, ports, host, phase } = container;
    this.#reportFiles(container);
    if (this.#quiet) return;
    if (container.pulling) this.#reportOnce(`pulling ${container.request}`, `${container.node} is pulling the image`);
    if (phase === "RUNNING" && ports.length > 0) {
      const addresses = ports.map(({ name, port }) => `${name} at ${host}:${port}`);
      this.#reportOnce(`ports ${id}`, `${nameOf(container)} has ${addresses.join(", ")}`);
    }
    // A plain failure for good is told by the exit status and the summary, and a kill by the summary. A release is the
    // master's own doing.
    if (endReason === null || (!retried && ["COMPLETED", "FAILED", "KILLED", "RELEASED"].includes(endReason))) return;
    if (++this.#endings > mostEndingsReported) return;
    say(
      `${nameOf(container)} ended on ${container.node} as ${describeEnding(container)}${retried ? "; it runs again" : ""}`,
    );
    if (this.#endings === mostEndingsReported) say(`for further endings, see: heddle status ${this.#id} --all`);
  }

  /** Even when quiet, since the user would look for the results in the wrong place. */
  #reportFiles(container: ContainerView): void {
    const { node, message, endReason } = container;
    const fallback = readFallbackNote(message);
    if (fallback) this.#reportOnce("fallback", `${nameOf(container)} on ${node}: ${message}`);
    else if (endReason === "COMPLETED" && message)
      this.#reportOnce("note", `${nameOf(container)} on ${node}: ${message}`);
    if (fallback?.keepsFiles) this.#reportOnce("fetch", `to get what it wrote: heddle fetch ${this.#id}`);
  }

  /** Prints each new reason why the application waits. Returns true if there is nothing more to explain. */
  async explainWaiting(): Promise<boolean> {
    await this.#rejections();
    if (this.#quiet) return true;
    const { reasons } = await this.#cluster.retry((client) => client.why(this.#id));
    this.#explanations++;
    for (const { request, cause, message } of reasons.slice(0, mostEndingsReported)) {
      // That one step of a pipeline waits for another is no news.
      if (cause === "DEPENDENCY" && request !== null) continue;
      // An allocator takes a moment to give its reason.
      if (cause === "BACK_OFF" || (cause === "PENDING" && this.#explanations < 4)) continue;
      this.#reportOnce(`${request} ${cause}`, request === null ? message : `${request}: ${message}`);
    }
    return reasons.length === 0;
  }

  /** Says how it ended, unless it went well, and returns the status to exit with. */
  async reportOutcome({ outcome, exitCode, message }: ApplicationSummary): Promise<number> {
    if (outcome === "SUCCEEDED") return 0;
    const { requests } = await this.#rejections();
    const sum = (field: "count" | "failed" | "skipped"): number =>
      requests.reduce((total, request) => total + request[field], 0);
    say(`${this.#id} ${outcome === "KILLED" ? "was killed" : "failed"}${message && `: ${message}`}`);
    if (sum("count") > 1 && sum("failed") > 0) {
      const skipped = sum("skipped") > 0 ? `, and ${sum("skipped")} skipped` : "";
      say(`${sum("failed")} of ${sum("count")} failed${skipped}; to see which: heddle status ${this.#id}`);
    }
    return exitCode !== null && exitCode > 0 && exitCode < 256 ? exitCode : 1;
  }

  async #rejections(): ReturnType<Cluster["client"]["application"]> {
    const application = await this.#cluster.retry((client) => client.application(this.#id));
    for (const rejection of application.rejections) {
      this.#reportOnce(`rejected ${rejection.request} ${rejection.rejectedAtMs}`, describeRejection(rejection));
    }
    return application;
  }

  #reportOnce(key: string, text: string): void {
    if (!this.#reported.has(key)) say(text);
    this.#reported.add(key);
  }
}

export function describeEnding({ endReason, exitCode, message }: ContainerView): string {
  return `${endReason}${exitCode ? `, status ${exitCode}` : ""}${message && `: ${message}`}`;
}

export function describeRejection({ request, count, reason, message }: RejectionView): string {
  return `${request}: ${counted(count, "container")} rejected as ${reason}${message && `: ${message}`}`;
}
