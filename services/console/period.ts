import type { SeriesPoint, SeriesView } from "../api/types.js";
import type { Address } from "./address.js";
import type { Api } from "./api.js";

/** The stretch of time that the slider and the charts cover. */
export interface Period {
  readonly fromMs: number;
  readonly toMs: number;
  /** By the gateway's clock, which the browser's need not match. */
  readonly nowMs: number;
  /** The moment on show, or null for the present. */
  readonly atMs: number | null;
  /** When the log begins. */
  readonly firstMs: number;
  readonly stepMs: number;
  readonly points: readonly SeriesPoint[];
}

const [minuteMs, hourMs, dayMs] = [60_000, 3_600_000, 86_400_000];

export const spans = new Map([
  ["15m", { name: "15 minutes", lengthMs: 15 * minuteMs }],
  ["1h", { name: "1 hour", lengthMs: hourMs }],
  ["6h", { name: "6 hours", lengthMs: 6 * hourMs }],
  ["1d", { name: "1 day", lengthMs: dayMs }],
  ["7d", { name: "7 days", lengthMs: 7 * dayMs }],
  ["all", { name: "Whole log", lengthMs: Number.POSITIVE_INFINITY }],
]);
export const defaultSpan = "1h";

const mostPoints = 200;
const stepsMs = [
  ...[0.25, 0.5, 1, 2, 5, 10, 20, 30].map((seconds) => seconds * 1000),
  ...[1, 2, 5, 10, 30].map((minutes) => minutes * minuteMs),
  ...[1, 3, 6, 12].map((hours) => hours * hourMs),
];

/** The time that the console itself wrote into an address. Other forms of `at` are the gateway's to read. */
export function timeIn(at: string | undefined): number | null {
  return /^\d{4}-.*T.*Z$/.test(at ?? "") ? Date.parse(at ?? "") || null : null;
}

export function atOf(timeMs: number): string {
  return new Date(timeMs).toISOString();
}

export class Periods {
  readonly #api: Api;
  /** Null while the period ends at the present. It holds still for as long as the moment stays inside. */
  #endMs: number | null = null;
  #fetched: { readonly key: string; readonly points: readonly SeriesPoint[] } | null = null;

  constructor(api: Api) {
    this.#api = api;
  }

  async load({ query: { at, span = defaultSpan } }: Address): Promise<Period> {
    const [{ first, point: present }, atMs] = await Promise.all([
      this.#look("now"),
      at === undefined ? null : (timeIn(at) ?? this.#look(at).then(({ point }) => point.timeMs)),
    ]);
    const nowMs = present.timeMs;
    const firstMs = first?.timeMs ?? nowMs;
    const lengthMs = spans.get(span)?.lengthMs ?? hourMs;
    const holds = (endMs: number): boolean => atMs !== null && atMs <= endMs && atMs >= endMs - lengthMs;
    if (atMs === null || atMs > nowMs) this.#endMs = null;
    else if (!holds(this.#endMs ?? nowMs)) this.#endMs = holds(nowMs) ? null : atMs + lengthMs / 2;

    const toMs = Math.min(this.#endMs ?? nowMs, nowMs);
    const fromMs = Math.min(toMs - 1000, Math.max(toMs - lengthMs, firstMs));
    const leastStepMs = (toMs - fromMs) / mostPoints;
    const stepMs = stepsMs.find((each) => each >= leastStepMs) ?? Math.ceil(leastStepMs / dayMs) * dayMs;
    const points = await this.#points(Math.ceil(fromMs / stepMs), Math.floor(toMs / stepMs), stepMs);
    return { fromMs, toMs, nowMs, atMs, firstMs, stepMs, points: toMs === nowMs ? [...points, present] : points };
  }

  async #look(at: string): Promise<Pick<SeriesView, "first"> & { point: SeriesPoint }> {
    const { first, points } = await this.#api.get<SeriesView>(["series"], { from: at, points: 2 });
    return { first, point: { ...(points[0] as SeriesPoint), grants: 0 } };
  }

  /** Samples fall on whole steps, or else a chart would shimmer as its period moves. */
  async #points(first: number, last: number, stepMs: number): Promise<readonly SeriesPoint[]> {
    const query = { from: atOf(first * stepMs), to: atOf(last * stepMs), points: last - first + 1 };
    const key = JSON.stringify(query);
    if (this.#fetched?.key !== key) {
      this.#fetched = { key, points: (await this.#api.get<SeriesView>(["series"], query)).points };
    }
    return this.#fetched.points;
  }
}
