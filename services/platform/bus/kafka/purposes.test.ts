import { expect, test } from "vitest";
import { election } from "./purposes.js";

test("the lead goes to the latest claim, wherever its member stands", () => {
  const [fresh, former, current] = [election(() => {}), election(() => {}), election(() => {})];
  former.hold([1], 4);
  current.hold([1], 5);
  expect(fresh.deal([fresh.claim(), former.claim(), current.claim()])).toEqual([[], [], [1]]);
  current.lapse();
  former.hold([], 6);
  expect(fresh.deal([fresh.claim(), former.claim(), current.claim()])).toEqual([[1], [], []]);
});
