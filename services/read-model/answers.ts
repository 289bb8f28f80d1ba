import type * as Views from "../api/types.js";
import { InputError } from "../core/errors.js";
import type { State } from "../core/model/state.js";
import { checkpointOf, prunedAway, timeOf } from "../platform/log/read.js";
import type { LoadOptions } from "../platform/log/snapshots.js";
import type { Store } from "../platform/store/store.js";
import type { Period } from "./accounting/runs.js";
import { exportTable } from "./accounting/tables.js";
import { usageView } from "./accounting/usage.js";
import {
  applicationView,
  asksForLiveOnly,
  findApplication,
  listApplications,
  summaryOf,
} from "./history/applications.js";
import { listContainers } from "./history/containers.js";
import { findEntries } from "./history/entries.js";
import type { Projection } from "./history/projection.js";
import { type PastJob, pastJob } from "./history/reruns.js";
import { batchRow, checkRevision, type Instant, instantOf, revisionAt, seriesView } from "./history/timeline.js";
import { PastStates } from "./past-states.js";
import { momentOf } from "./views/amounts.js";
import { liveContainersView } from "./views/applications.js";
import { clusterView, nodesView } from "./views/cluster.js";
import { planView } from "./views/plan.js";
import type { Viewer } from "./views/privacy.js";
import { queuesView, queueUsersView } from "./views/queues.js";
import { whyView } from "./views/why.js";
import { parseWhen, type When } from "./when.js";

const defaultPoints = 120;

export interface AuditOptions {
  readonly store: Store;
  /** The history file. With null it is temporary. */
  readonly path: string | null;
  readonly log?: LoadOptions["log"];
  /** The wall clock, for "now" and "10m ago". */
  readonly nowMs?: () => number;
}

/**
 * Every question about the cluster, for now or for any past moment. Bad input throws an InputError, and an
 * application that is unknown at the moment asked about gives null.
 */
export abstract class Answers {
  readonly store: Store;
  protected readonly past: PastStates;
  readonly #nowMs: () => number;

  constructor({ store, log, nowMs = Date.now }: AuditOptions) {
    this.store = store;
    this.past = new PastStates(store, log);
    this.#nowMs = nowMs;
  }

  /** What "now" is. */
  abstract get revision(): number;

  /** It has reached `revision`. Only questions that need it ask, as it may have to be built first. */
  protected abstract projection(): Promise<Projection>;

  protected abstract withPresent<T>(look: (state: State) => T): Promise<T>;

  cluster(query: Views.MomentQuery = {}): Promise<Views.ClusterView> {
    return this.#at(query, clusterView);
  }

  nodes(query: Views.NodeQuery = {}): Promise<Views.Page<Views.NodeView>> {
    return this.#at(query, (state) => nodesView(state, query));
  }

  queues(query: Views.MomentQuery = {}): Promise<Views.QueuesView> {
    return this.#at(query, queuesView);
  }

  queueUsers(query: Views.MomentQuery = {}): Promise<Views.QueueUsersView> {
    return this.#at(query, queueUsersView);
  }

  plan(query: Views.MomentQuery = {}): Promise<Views.PlanView> {
    return this.#at(query, planView);
  }

  async applications(query: Views.ApplicationQuery = {}): Promise<Views.Page<Views.ApplicationSummary>> {
    const projection = asksForLiveOnly(query) ? null : await this.projection();
    return this.#at(query, (state) => listApplications(projection, state, query));
  }

  async application(id: string, viewer: Viewer, query: Views.MomentQuery = {}): Promise<Views.ApplicationView | null> {
    const projection = await this.projection();
    return this.#at(query, (state) => {
      const row = findApplication(projection, id, state.revision);
      return row ? applicationView(projection, state, row, viewer) : null;
    });
  }

  /** Cheaper than `application`: it does not count what has ended. */
  async summary(id: string, query: Views.MomentQuery = {}): Promise<Views.ApplicationSummary | null> {
    const projection = await this.projection();
    return this.#at(query, (state) => {
      const row = findApplication(projection, id, state.revision);
      return row ? summaryOf(state, row) : null;
    });
  }

  /** With its commands and variables, so only for its owner. */
  async pastJob(id: string): Promise<PastJob | null> {
    const projection = await this.projection();
    return this.#at({}, (state) => {
      const row = findApplication(projection, id, state.revision);
      return row ? pastJob(projection, row) : null;
    });
  }

  async containers(query: Views.ContainerQuery = {}): Promise<Views.Page<Views.ContainerView> | null> {
    const { application: id } = query;
    if (id === undefined) return this.#at(query, (state) => liveContainersView(state, query));
    const projection = await this.projection();
    return this.#at(query, (state) => {
      const row = findApplication(projection, id, state.revision);
      return row ? listContainers(projection, state, row, query) : null;
    });
  }

  async why(id: string, query: Views.WhyQuery = {}): Promise<Views.WhyView | null> {
    const { view, moment } = await this.#at(query, (state, nowMs) => {
      const application = state.applications.get(id);
      return {
        view: application && whyView(state, application, nowMs, { forecasts: query.forecast }),
        moment: momentOf(state),
      };
    });
    if (view) return view;
    const projection = await this.projection();
    const row = findApplication(projection, id, moment.revision);
    if (row !== undefined) {
      const summary = `${id} finished as ${row.outcome}${row.message && `: ${row.message}`}`;
      return { ...moment, application: id, state: "FINISHED", summary, reasons: [], moreReasons: 0 };
    }
    const later = query.at === undefined ? undefined : findApplication(projection, id, this.revision);
    if (later === undefined) return null;
    throw new InputError(`${id} did not exist yet: it was submitted at ${new Date(later.openedAtMs).toISOString()}`);
  }

  async history(viewer: Viewer, query: Views.HistoryQuery = {}): Promise<Views.HistoryPage> {
    const projection = await this.projection();
    const { revision, store } = this;
    const found = await findEntries({ projection, store, viewer, ...(await this.revisionsOf(query)) }, query);
    return { revision, timeMs: batchRow(projection, revision)?.timeMs ?? 0, ...found };
  }

  async usage(query: Views.UsageQuery = {}): Promise<Views.UsageView> {
    const projection = await this.projection();
    return usageView(projection, this.#keptPeriod(projection, query), query);
  }

  async exportTable(table: Views.TableName, query: Views.TableQuery = {}): Promise<AsyncIterable<Uint8Array>> {
    const projection = await this.projection();
    return exportTable(projection, this.#keptPeriod(projection, query), table, query.format);
  }

  async series(query: Views.SeriesQuery = {}): Promise<Views.SeriesView> {
    const projection = await this.projection();
    const { from, to } = this.#period(projection, query);
    return seriesView(projection, from, to, query.points ?? defaultPoints, this.revision);
  }

  /** The first and the last batch of a period, as far as the log goes. */
  async revisionsOf(query: Views.PeriodQuery): Promise<{ first: number; last: number }> {
    const checkpoint = await checkpointOf(this.store);
    const [from = { revision: checkpoint + 1 }, to] = this.#ends(query);
    const first = "revision" in from ? from.revision : (await this.#revisionOf({ timeMs: from.timeMs - 1 })) + 1;
    const last = to === undefined ? Infinity : "revision" in to ? to.revision : await this.#revisionOf(to);
    await this.#checkKept(Math.min(Math.max(0, first - 1), last), checkpoint);
    return { first: Math.max(1, first), last: Math.min(last, this.revision) };
  }

  async #at<T>({ at }: Views.MomentQuery, look: (state: State, nowMs: number) => T): Promise<T> {
    const nowMs = this.#nowMs();
    if (at === undefined) return this.withPresent((state) => look(state, nowMs));
    const when = parseWhen(at, nowMs);
    const revision = await this.#revisionOf(when);
    await this.#checkKept(revision, await checkpointOf(this.store));
    const lookThen = (state: State): T => look(state, "timeMs" in when ? when.timeMs : state.timeMs);
    return revision === this.revision ? this.withPresent(lookThen) : this.past.with(revision, lookThen);
  }

  async #checkKept(revision: number, checkpoint: number): Promise<void> {
    if (revision < checkpoint) throw prunedAway(checkpoint, await timeOf(this.store, checkpoint));
  }

  /** A total over the part that is left of a period would pass for the whole. */
  #keptPeriod(projection: Projection, query: Views.PeriodQuery): Period {
    const { checkpoint } = projection.upkeep;
    const period = this.#period(projection, query);
    if (period.from.revision >= checkpoint) return period;
    throw prunedAway(checkpoint, batchRow(projection, checkpoint)?.timeMs ?? 0);
  }

  async #revisionOf(when: When): Promise<number> {
    if ("revision" in when) return checkRevision(when.revision, this.revision);
    return revisionAt(await this.projection(), when.timeMs, this.revision);
  }

  #ends(query: Views.PeriodQuery): [from: When | undefined, to: When | undefined] {
    const nowMs = this.#nowMs();
    const [from, to] = [query.from, query.to].map((text) => (text === undefined ? text : parseWhen(text, nowMs)));
    const inRevisions = from && to && "revision" in from && "revision" in to && from.revision > to.revision;
    const inTime = from && to && "timeMs" in from && "timeMs" in to && from.timeMs > to.timeMs;
    if (inRevisions || inTime) throw new InputError("the period ends before it begins");
    return [from, to];
  }

  /** It never reaches into the future. A log from a clock that is ahead of this one counts up to its own end. */
  #period(projection: Projection, query: Views.PeriodQuery): Period {
    const head = this.revision;
    const now = { timeMs: Math.max(this.#nowMs(), batchRow(projection, head)?.timeMs ?? 0) };
    const [from = head === 0 ? now : { revision: projection.upkeep.checkpoint }, to = now] = this.#ends(query);
    const instant = (when: When): Instant =>
      instantOf(projection, "timeMs" in when && when.timeMs > now.timeMs ? now : when, head);
    const end = instant(to);
    const start = instant(from);
    return { from: start.elapsedMs > end.elapsedMs || start.timeMs > end.timeMs ? end : start, to: end, head };
  }
}
