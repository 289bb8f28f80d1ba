import { setTimeout } from "node:timers/promises";
import type { ApplicationSummary, ContainerView, RejectionView } from "../core/views.js";
import type { Cluster } from "./cluster.js";
import { nameOf } from "./container-output.js";
import { counted, say } from "./terminal.js";

export interface FollowOptions {
  onContainer?(container: ContainerView): void;
  /** Tells of waiting, retries, failures and rejections. */
  readonly narrator?: Narrator;
}

/** When nothing has changed for this long, it is time to say why. */
const lullMs = 1_500;
const longPollMs = 20_000;
/** A busy job changes with every batch of the log. After its first changes, those of a moment share one answer. */
const promptChanges = 100;
const gatherMs = 50;
/** After so many, `status` tells it better. */
const mostEndingsTold = 20;

/** Resolves when the application has finished and every change has been seen. It rides out a gateway's absence. */
export async function followApplication(
  cluster: Cluster,
  id: string,
  { onContainer, narrator }: FollowOptions,
): Promise<ApplicationSummary> {
  let cursor = 0;
  let seen = 0;
  // Null while there is nothing more to explain.
  let lullAtMs: number | null = narrator ? performance.now() + lullMs : null;
  for (;;) {
    const waitMs: number = lullAtMs === null ? longPollMs : Math.max(0, Math.ceil(lullAtMs - performance.now()));
    const changes = await cluster.persist((client) => client.changes(id, { cursor, waitMs }));
    for (const container of changes.containers) {
      onContainer?.(container);
      narrator?.container(container);
    }
    if (changes.application.state === "FINISHED" && !changes.more) return changes.application;
    cursor = changes.cursor;
    seen += changes.containers.length;
    if (seen > promptChanges && !changes.more) await setTimeout(gatherMs);
    if (!narrator) continue;
    if (changes.containers.length > 0 || lullAtMs === null) lullAtMs = performance.now() + lullMs;
    else if (performance.now() >= lullAtMs) lullAtMs = (await narrator.lull()) ? null : performance.now() + lullMs;
  }
}

/** What a person who waits for an application is told on standard error. */
export class Narrator {
  readonly #cluster: Cluster;
  readonly #id: string;
  readonly #quiet: boolean;
  readonly #told = new Set<string>();
  #endings = 0;
  #lulls = 0;

  /** `neverFitting` names the requests that have been told of already. */
  constructor(cluster: Cluster, id: string, quiet: boolean, neverFitting: readonly string[]) {
    this.#cluster = cluster;
    this.#id = id;
    this.#quiet = quiet;
    for (const request of neverFitting) this.#told.add(`${request} NEVER_FITS`);
  }

  container(container: ContainerView): void {
    const { id, endReason, retried, ports, host, phase } = container;
    if (this.#quiet) return;
    if (phase === "RUNNING" && ports.length > 0) {
      const addresses = ports.map(({ name, port }) => `${name} at ${host}:${port}`);
      this.#once(`ports ${id}`, `${nameOf(container)} has ${addresses.join(", ")}`);
    }
    // A plain failure for good is told by the exit status and the summary, and a kill by the summary. A release is the
    // master's own doing.
    if (endReason === null || (!retried && ["COMPLETED", "FAILED", "KILLED", "RELEASED"].includes(endReason))) return;
    if (++this.#endings > mostEndingsTold) return;
    say(
      `${nameOf(container)} ended on ${container.node} as ${describeEnding(container)}${retried ? "; it runs again" : ""}`,
    );
    if (this.#endings === mostEndingsTold) say(`for further endings, see: heddle status ${this.#id} --all`);
  }

  /** Returns whether there is nothing that it waits for. */
  async lull(): Promise<boolean> {
    await this.#rejections();
    if (this.#quiet) return true;
    const { reasons } = await this.#cluster.persist((client) => client.why(this.#id));
    this.#lulls++;
    for (const { request, cause, message } of reasons.slice(0, mostEndingsTold)) {
      // An allocator takes a moment to give its reason.
      if (cause === "BACK_OFF" || (cause === "PENDING" && this.#lulls < 4)) continue;
      this.#once(`${request} ${cause}`, request === null ? message : `${request}: ${message}`);
    }
    return reasons.length === 0;
  }

  /** Says how it ended, unless it went well, and returns the status to exit with. */
  async conclude({ outcome, exitCode, message }: ApplicationSummary): Promise<number> {
    if (outcome === "SUCCEEDED") return 0;
    const { requests } = await this.#rejections();
    const sum = (field: "count" | "failed"): number => requests.reduce((total, request) => total + request[field], 0);
    say(`${this.#id} ${outcome === "KILLED" ? "was killed" : "failed"}${message && `: ${message}`}`);
    if (sum("count") > 1 && sum("failed") > 0) {
      say(`${sum("failed")} of ${sum("count")} failed; to see which: heddle status ${this.#id}`);
    }
    return exitCode !== null && exitCode > 0 && exitCode < 256 ? exitCode : 1;
  }

  async #rejections(): ReturnType<Cluster["client"]["application"]> {
    const application = await this.#cluster.persist((client) => client.application(this.#id));
    for (const rejection of application.rejections) {
      this.#once(`rejected ${rejection.request} ${rejection.rejectedAtMs}`, describeRejection(rejection));
    }
    return application;
  }

  #once(key: string, text: string): void {
    if (!this.#told.has(key)) say(text);
    this.#told.add(key);
  }
}

export function describeEnding({ endReason, exitCode, message }: ContainerView): string {
  return `${endReason}${exitCode ? `, status ${exitCode}` : ""}${message && `: ${message}`}`;
}

export function describeRejection({ request, count, reason, message }: RejectionView): string {
  return `${request}: ${counted(count, "container")} rejected as ${reason}${message && `: ${message}`}`;
}
