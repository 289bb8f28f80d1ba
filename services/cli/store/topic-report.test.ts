import { expect, test } from "vitest";
import { replicationWarnings } from "./topic-report.js";

test.each([
  [1, 1, undefined, [/losing one broker/]],
  [2, 1, undefined, [/losing one broker/]],
  [3, 1, undefined, [/losing one broker/]],
  [3, 2, 3, []],
  [2, 2, undefined, [/stops while any broker/]],
  [3, 2, 5, [/only to new topics/]],
])("warns of %i replicas with %i in sync, when %s were asked for", (replicas, minInSync, asked, expected) => {
  const report = { topic: "requests", name: "heddle.requests", outcome: "kept", partitions: 1, replicas, minInSync };
  expect(replicationWarnings([report], asked)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});
