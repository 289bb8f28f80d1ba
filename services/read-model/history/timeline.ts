import type { Moment, SeriesPoint, SeriesView } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import type { When } from "../when.js";
import type { Projection } from "./projection.js";

export const mostPoints = 2_000;

export interface BatchRow extends Moment {
  /** Time that has really passed: it goes on between leaders, and ignores a jump of the wall clock under one. */
  readonly elapsedMs: number;
  readonly grants: number;
  readonly changes: number;
  readonly containers: number;
  readonly open: number;
  readonly cpuMilli: number;
  readonly memoryMiB: number;
  readonly gpuMilli: number;
  readonly totalCpuMilli: number;
  readonly totalMemoryMiB: number;
  readonly totalGpuMilli: number;
}

/** A point in time, after one batch and before the next. */
export type Instant = Pick<BatchRow, "revision" | "timeMs" | "elapsedMs">;

export function batchRow(projection: Projection, revision: number): BatchRow | undefined {
  return projection.one("SELECT * FROM batches WHERE revision = ?", revision);
}

/** The batch whose time is nearest before, which is right even if the clock was wrong for a while. 0 if none is. */
export function revisionAt(projection: Projection, timeMs: number, head: number): number {
  const sql = `SELECT revision FROM batches INDEXED BY batches_by_time WHERE timeMs <= ? AND +revision <= ?
    ORDER BY timeMs DESC, revision DESC LIMIT 1`;
  return projection.one<Moment>(sql, timeMs, head)?.revision ?? 0;
}

export function checkRevision(revision: number, head: number): number {
  if (revision <= head) return revision;
  throw new InputError(`there is no revision ${revision}: the log ends at ${head}`);
}

export function instantOf(projection: Projection, when: When, head: number): Instant {
  const revision = "revision" in when ? checkRevision(when.revision, head) : revisionAt(projection, when.timeMs, head);
  const row = batchRow(projection, revision);
  const timeMs = "timeMs" in when ? when.timeMs : ((row ?? batchRow(projection, 1))?.timeMs ?? 0);
  if (row === undefined) return { revision, timeMs, elapsedMs: 0 };
  const nextMs = (revision < head ? batchRow(projection, revision + 1)?.elapsedMs : null) ?? Infinity;
  return { revision, timeMs, elapsedMs: Math.min(row.elapsedMs + timeMs - row.timeMs, nextMs) };
}

export function seriesView(
  projection: Projection,
  from: Instant,
  to: Instant,
  count: number,
  head: number,
): SeriesView {
  if (!Number.isInteger(count) || count < 2 || count > mostPoints) {
    throw new InputError(`points is a whole number from 2 to ${mostPoints}`);
  }
  const stepMs = (to.timeMs - from.timeMs) / (count - 1);
  const rowAt = (timeMs: number): BatchRow | undefined => batchRow(projection, revisionAt(projection, timeMs, head));
  const first = projection.one<BatchRow>("SELECT * FROM batches WHERE revision <= ? ORDER BY revision LIMIT 1", head);
  // The first row of a pruned log's file may count all the grants before it.
  let granted = rowAt(from.timeMs - stepMs)?.grants ?? (first && first.revision > 1 ? first.grants : 0);
  const points = Array.from({ length: count }, (_, i): SeriesPoint => {
    const timeMs = Math.round(from.timeMs + i * stepMs);
    const row: Partial<BatchRow> = rowAt(timeMs) ?? {};
    const { revision = 0, containers = 0, open = 0, cpuMilli = 0, memoryMiB = 0, gpuMilli = 0 } = row;
    const { totalCpuMilli = 0, totalMemoryMiB = 0, totalGpuMilli = 0 } = row;
    const grants = Math.max(0, (row.grants ?? 0) - granted);
    granted += grants;
    const capacity = { cpuMilli: totalCpuMilli, memoryMiB: totalMemoryMiB, gpuMilli: totalGpuMilli };
    return { revision, timeMs, capacity, used: { cpuMilli, memoryMiB, gpuMilli }, containers, open, grants };
  });
  const moment = (revision: number): Moment | null =>
    projection.one("SELECT revision, timeMs FROM batches WHERE revision = ?", revision) ?? null;
  return { first: moment(first?.revision ?? 0), last: moment(head), points };
}
