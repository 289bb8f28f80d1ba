import fc from "fast-check";
import { expect, test } from "vitest";
import { gapHeight, layOut } from "./step-layout.js";

test("in any job, an edge leads to the right through each column between, and nothing overlaps", () => {
  const jobs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 12 });
  const property = fc.property(jobs, (picks) => {
    const steps = picks.map((needs, i) => ({ id: `s${i}`, needs: i === 0 ? [] : needs.map((n) => `s${n % i}`) }));
    const layout = layOut(steps.toReversed());
    expect(layout.edges.length).toBe(steps.reduce((sum, { needs }) => sum + new Set(needs).size, 0));
    const heights = new Map([...layout.steps.values()].map((place) => [place, 1]));
    for (const { from, to, via } of layout.edges) {
      const path = [layout.steps.get(from), ...via, layout.steps.get(to)].map(({ column }) => column);
      expect(path).toEqual(path.map((_, i) => path[0] + i));
      for (const gap of via) heights.set(gap, gapHeight);
    }
    for (const [place, height] of heights) {
      expect(place.top + height).toBeLessThanOrEqual(layout.height);
      const inside = ({ column, top }) => column === place.column && top >= place.top && top < place.top + height;
      expect([...heights.keys()].filter(inside)).toEqual([place]);
    }
  });
  fc.assert(property, { seed: 1 });
});

test("two chains that are listed crosswise do not cross", () => {
  const needs = { a: [], b: [], afterB: ["b"], afterA: ["a", "left-out"] };
  const { steps } = layOut(Object.entries(needs).map(([id, needs]) => ({ id, needs })));
  expect(["a", "afterA", "b", "afterB"].map((id) => steps.get(id).top)).toEqual([0, 0, 1, 1]);
});
