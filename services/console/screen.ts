import type { Caller, PlanView } from "../api/types.js";
import { type Address, address, hrefOf } from "./address.js";
import { type Api, isPassing, reasonOf } from "./api.js";
import type { Context, LoadPage, View } from "./page.js";
import { loadApplication } from "./pages/application.js";
import { loadApplications } from "./pages/applications.js";
import { failureView, loadUnknown } from "./pages/failure.js";
import { loadNode } from "./pages/node.js";
import { loadNodes } from "./pages/nodes.js";
import { loadOverview } from "./pages/overview.js";
import { loadPlan } from "./pages/plan.js";
import { loadQueues } from "./pages/queues.js";
import { loadSubmit } from "./pages/submit.js";
import { loadUsage } from "./pages/usage.js";
import { type Period, Periods } from "./period.js";

const shortestPauseMs = 1_000;
const longestPauseMs = 10_000;
/** On a large cluster the pause grows with the time that a load takes, which bounds what one tab costs a gateway. */
const pausePerLoad = 4;
/** A load that takes longer is reported while it goes on, since a gateway that hangs gives no failure for a minute. */
const stallMs = 3_000;
const planPauseMs = 5_000;

const pages = new Map<string, LoadPage>([
  ["", loadOverview],
  ["queues", loadQueues],
  ["applications", loadApplications],
  ["applications/*", loadApplication],
  ["nodes", loadNodes],
  ["nodes/*", loadNode],
  ["plan", loadPlan],
  ["usage", loadUsage],
  ["submit", loadSubmit],
]);

export interface ScreenEvents {
  redraw(): void;
  signOut(cause: string): void;
}

/**
 * Keeps the page at the address loaded. One load runs at a time and the next is for the address of then, so a slider
 * that is dragged across an hour does not queue up replays at the gateway.
 */
export class Screen {
  identity: Caller | null = null;
  period: Period | null = null;
  /** It stays on show until the next has loaded. */
  shown: { readonly address: Address; readonly view: View; readonly timeMs: number } | null = null;
  /** Why what is on show is out of date. */
  trouble: string | null = null;
  stalled = false;
  /** The present's, for the time bar. No page waits for it. */
  plan: PlanView | null = null;

  readonly #api: Api;
  readonly #periods: Periods;
  readonly #events: ScreenEvents;
  #timer: number | undefined;
  #planDueMs = 0;
  #loading = false;
  #again = false;
  #closed = false;

  constructor(api: Api, events: ScreenEvents) {
    this.#api = api;
    this.#periods = new Periods(api);
    this.#events = events;
  }

  /** Whether what is on show is for another address. */
  get behind(): boolean {
    return this.shown === null || hrefOf(this.shown.address) !== hrefOf(address());
  }

  reload(): void {
    clearTimeout(this.#timer);
    this.#again = true;
    if (!this.#loading) void this.#run();
  }

  close(): void {
    this.#closed = true;
  }

  async #run(): Promise<void> {
    this.#loading = true;
    let tookMs = 0;
    while (this.#again && !this.#closed) {
      this.#again = false;
      const startMs = performance.now();
      const stall = setTimeout(() => {
        this.stalled = true;
        this.#events.redraw();
      }, stallMs);
      await this.#load(address());
      clearTimeout(stall);
      this.stalled = false;
      this.#events.redraw();
      tookMs = performance.now() - startMs;
    }
    if (this.identity !== null && performance.now() >= this.#planDueMs) void this.#loadPlan();
    this.#loading = false;
    const pauseMs = Math.min(longestPauseMs, Math.max(shortestPauseMs, tookMs * pausePerLoad));
    if (!this.#closed) this.#timer = setTimeout(() => document.hidden || this.reload(), pauseMs);
  }

  async #loadPlan(): Promise<void> {
    this.#planDueMs = Infinity;
    // A failure is the next load's to report.
    this.plan = await this.#api.get<PlanView>(["plan"]).catch(() => this.plan);
    this.#planDueMs = performance.now() + planPauseMs;
    this.#events.redraw();
  }

  async #load(wanted: Address): Promise<void> {
    try {
      this.identity ??= await this.#api.get<Caller>(["tokens", "self"]);
      const period = await this.#periods.load(wanted);
      this.period = period;
      const timeMs = Math.min(period.atMs ?? period.nowMs, period.nowMs);
      const context: Context = {
        api: this.#api,
        identity: this.identity,
        address: wanted,
        at: wanted.query.at,
        timeMs,
        period,
        reload: () => this.reload(),
      };
      // The past does not change, and asking again would make the gateway replay it for each tab in turn.
      const isSame = this.shown?.timeMs === timeMs || this.shown?.view.isReport;
      const settled = !this.behind && this.trouble === null && isSame;
      const load = pages.get(wanted.path.map((part, place) => (place > 0 ? "*" : part)).join("/")) ?? loadUnknown;
      if (!settled || wanted !== this.shown?.address)
        this.shown = { address: wanted, view: await load(context), timeMs };
      this.trouble = null;
    } catch (error) {
      const { message } = error as Error;
      const reason = reasonOf(error);
      const passing = isPassing(error);
      this.trouble = passing ? message : null;
      if (reason === null) reportError(error);
      if (reason === "UNAUTHENTICATED" || (reason === "FORBIDDEN" && this.identity === null)) {
        if (!this.#closed) this.#events.signOut(message);
      } else if (!passing || this.behind) {
        this.shown = { address: wanted, view: failureView(error as Error, wanted), timeMs: 0 };
      }
    }
  }
}
