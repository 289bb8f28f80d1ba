import type { ApplicationView, ContainerView } from "../../api/types.js";

export async function collect<Item>(items: AsyncIterable<Item>, most = Number.POSITIVE_INFINITY): Promise<Item[]> {
  const list: Item[] = [];
  for await (const item of items) if (list.push(item) >= most) break;
  return list;
}

/** By request as they were sent, then by index and run. */
export function inOrderOf({ requests }: ApplicationView): (a: ContainerView, b: ContainerView) => number {
  const places = new Map(requests.map(({ id }, place) => [id, place]));
  const placeOf = ({ request }: ContainerView): number => places.get(request) ?? places.size;
  return (a, b) => placeOf(a) - placeOf(b) || a.request.localeCompare(b.request) || a.index - b.index || a.run - b.run;
}

export function failedForGood({ endReason, retried }: ContainerView): boolean {
  return !retried && (endReason === "FAILED" || endReason === "OUT_OF_MEMORY" || endReason === "TIME_LIMIT");
}
