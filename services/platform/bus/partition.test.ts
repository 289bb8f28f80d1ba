import fc from "fast-check";
import kafkajs from "kafkajs";
import { expect, test } from "vitest";
import { partitionOf } from "./partition.js";

// The hashes that Apache Kafka's own test of Utils.murmur2 expects.
test.each([
  ["21", -973932308],
  ["foobar", -790332482],
  ["a-little-bit-long-string", -985981536],
  ["a-little-bit-longer-string", -1486304829],
  ["abc", 479470107],
])("hashes %s as Java does", (key, hash) => {
  expect(partitionOf(key, 2 ** 31)).toBe(hash & 0x7fffffff);
});

test("agrees with kafkajs's Java-compatible partitioner on any text", () => {
  const theirs = kafkajs.Partitioners.DefaultPartitioner();
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), fc.integer({ min: 1, max: 64 }), (key, count) => {
      const partitionMetadata = Array.from({ length: count }, (_, partitionId) => ({ partitionId, leader: 0 }));
      expect(partitionOf(key, count)).toBe(theirs({ topic: "t", partitionMetadata, message: { key } }));
    }),
    { seed: 1 },
  );
});
