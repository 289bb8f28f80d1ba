import { expect, test } from "vitest";
import { electionAssignor } from "./assignors.js";

test("the member that led in the latest generation wins, wherever it is in the list", () => {
  const [fresh, former, current] = [electionAssignor(() => {}), electionAssignor(() => {}), electionAssignor(() => {})];
  former.onAssigned([1], 4);
  current.onAssigned([1], 5);
  expect(fresh.assign([fresh.memberMetadata(), former.memberMetadata(), current.memberMetadata()])).toEqual([
    [],
    [],
    [1],
  ]);
  current.onLost();
  former.onAssigned([], 6);
  expect(fresh.assign([fresh.memberMetadata(), former.memberMetadata(), current.memberMetadata()])).toEqual([
    [1],
    [],
    [],
  ]);
});
