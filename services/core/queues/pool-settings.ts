import type { QueueSpec, Share } from "../messages.generated.js";

export type ShareSettings = Pick<QueueSpec, "guarantee" | "max" | "userMax">;

const noGuarantee: Share = { percent: 0, absolute: [] };

/**
 * What a queue's file says of one pool. Its entry in `pools` comes first. Otherwise a percentage holds in every pool,
 * and amounts in the queue's own alone: elsewhere they guarantee nothing and limit nothing.
 */
export function settingsInPool(
  queue: { readonly spec: QueueSpec; readonly pool: string },
  pool: string,
): ShareSettings {
  const { spec } = queue;
  const isOwn = pool === queue.pool;
  if (isOwn && spec.pools.length === 0) return spec;
  const entry = spec.pools.find((each) => each.pool === pool);
  const holds = (share: Share | null): boolean => isOwn || share?.percent !== null;
  return {
    guarantee: entry?.guarantee ?? (holds(spec.guarantee) ? spec.guarantee : noGuarantee),
    max: entry?.max ?? (holds(spec.max) ? spec.max : null),
    userMax: entry?.userMax ?? (holds(spec.userMax) ? spec.userMax : null),
  };
}
