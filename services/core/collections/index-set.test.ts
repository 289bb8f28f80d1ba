import fc from "fast-check";
import { expect, test } from "vitest";
import { IndexSet } from "./index-set.js";

const ranges = fc.array(fc.tuple(fc.nat(40), fc.nat(6)).map(([from, length]) => [from, from + length] as const));
const plain = (list) => list.flatMap(([from, to]) => Array.from({ length: to - from }, (_, i) => from + i));
const sorted = (indexes) => [...new Set<number>(indexes)].sort((a, b) => a - b);

function expectToHold(set, indexes) {
  expect([...set.values()]).toEqual(sorted(indexes));
  expect(set.size).toBe(sorted(indexes).length);
  expect(String(set)).toBe(String(IndexSet.parse(indexes.join())));
  for (let index = 0; index < 50; index++) expect(set.has(index)).toBe(indexes.includes(index));
}

test("agrees with a plain list of numbers", () => {
  const property = fc.property(ranges, ranges, fc.nat(30), (left, right, kept) => {
    const [a, b] = [plain(left), plain(right)];
    const [set, other] = [IndexSet.of(left), IndexSet.of(right)];
    const onlyInA = a.filter((index) => !b.includes(index));
    expectToHold(
      set.intersection(other),
      a.filter((index) => b.includes(index)),
    );
    set.deleteAll(other);
    expectToHold(set, onlyInA);
    set.addAll(other);
    expectToHold(set, [...a, ...b]);
    set.truncate(kept);
    expectToHold(set, sorted([...a, ...b]).slice(0, kept));
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test("reads indexes in any order, and writes them as few ranges", () => {
  expect(String(IndexSet.parse(" 14, 7,13 - 14,15"))).toBe("7,13-15");
  expect(() => IndexSet.parse("9-3")).toThrow("the range 9-3 runs backwards");
  for (const text of ["1,,2", "-1", "1.5", "1-", "a"]) expect(() => IndexSet.parse(text)).toThrow("such as 7,13-14");
});
