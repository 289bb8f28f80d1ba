import type { Purpose } from "./group.js";

/** The names of the two groups, after the prefix. */
export const groups = { election: "committers", sharing: "allocators" } as const;

const noClaim = -1;

/** Each member claims the last generation in which it led, and the latest claim wins. So a leader stays one. */
export function election(onChange: (leading: boolean) => void): Purpose {
  let ledIn = noClaim;
  const change = (generation: number): void => {
    const changed = (generation === noClaim) !== (ledIn === noClaim);
    ledIn = generation;
    if (changed) onChange(generation !== noClaim);
  };
  return {
    protocol: "election-1",
    claim: () => [ledIn],
    deal(claims) {
      const generations = claims.map(([generation = noClaim]) => generation);
      const winner = generations.indexOf(Math.max(...generations));
      return claims.map((_, member) => (member === winner ? [1] : []));
    },
    hold: (hand, generation) => change(hand.length > 0 ? generation : noClaim),
    lapse: () => change(noClaim),
  };
}

/** Deals partitions out in turn. A share outlasts a lapse: two owners cost refusals, where none would cost progress. */
export function sharing(partitionCount: number, onChange: (partitions: readonly number[]) => void): Purpose {
  const partitions = Array.from({ length: partitionCount }, (_, partition) => partition);
  let held: readonly number[] = [];
  return {
    protocol: "sharing-1",
    claim: () => [],
    deal: (claims) => claims.map((_, member) => partitions.filter((partition) => partition % claims.length === member)),
    hold(hand) {
      if (hand.join() === held.join()) return;
      held = hand;
      onChange(hand);
    },
    lapse(): void {},
  };
}
