import type { Assignor } from "./group-member.js";

/** The names of the two groups, after the prefix. */
export const groups = { election: "committers", sharing: "allocators" } as const;

const notLeading = -1;

/**
 * Elects one member, whose assignment is [1]. A member's metadata is the generation in which it last led, if it still
 * believes that it leads, and the highest wins. So a leader stays one through a rebalance.
 */
export function electionAssignor(onChange: (leading: boolean) => void): Assignor {
  let ledIn = notLeading;
  const change = (generation: number): void => {
    const changed = (generation === notLeading) !== (ledIn === notLeading);
    ledIn = generation;
    if (changed) onChange(generation !== notLeading);
  };
  return {
    protocol: "election-1",
    memberMetadata: () => [ledIn],
    assign(members) {
      const generations = members.map(([generation = notLeading]) => generation);
      const winner = generations.indexOf(Math.max(...generations));
      return members.map((_, member) => (member === winner ? [1] : []));
    },
    onAssigned: (assignment, generation) => change(assignment.length > 0 ? generation : notLeading),
    onLost: () => change(notLeading),
  };
}

/**
 * Assigns partitions round-robin. A member keeps its partitions when its session is lost: two allocators on one
 * partition only get proposals refused, whereas none would leave its applications waiting.
 */
export function roundRobinAssignor(
  partitionCount: number,
  onChange: (partitions: readonly number[]) => void,
): Assignor {
  const partitions = Array.from({ length: partitionCount }, (_, partition) => partition);
  let owned: readonly number[] = [];
  return {
    protocol: "sharing-1",
    memberMetadata: () => [],
    assign: (members) =>
      members.map((_, member) => partitions.filter((partition) => partition % members.length === member)),
    onAssigned(assignment) {
      if (assignment.join() === owned.join()) return;
      owned = assignment;
      onChange(assignment);
    },
    onLost(): void {},
  };
}
