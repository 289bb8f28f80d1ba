import fc from "fast-check";
import { expect, test } from "vitest";
import { Ranking } from "./ranking.js";

/** Each gives one of a few nodes a new score, or with null takes it out. */
const changes = fc.array(fc.tuple(fc.nat(24), fc.option(fc.nat(6), { freq: 3 })), { maxLength: 120, size: "max" });

test("after any changes the nodes are walked by score and then by rank, until the visitor has had enough", () => {
  const property = fc.property(changes, fc.integer({ min: 1, max: 25 }), (list, most) => {
    const nodes = Array.from({ length: 25 }, (_, i) => ({ rank: (i * 7) % 25 }));
    const ranking = new Ranking(({ rank }) => rank);
    const model = new Map();
    for (const [index, score] of list) {
      const node = nodes[index];
      if (score === null) {
        ranking.delete(node);
        model.delete(node);
      } else {
        expect(ranking.set(node, score / 4)).toBe(!model.has(node));
        model.set(node, score);
      }
    }
    const sorted = [...model.keys()].sort((a, b) => model.get(a) - model.get(b) || a.rank - b.rank);
    const walked = [];
    ranking.walk((node) => walked.push(node) === most);
    expect(walked).toEqual(sorted.slice(0, most));
    expect([ranking.size, [...ranking.nodes]]).toEqual([model.size, [...model.keys()]]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
