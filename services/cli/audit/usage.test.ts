import { expect, test } from "vitest";
import { rollUp } from "./usage.js";

const row = (user, queue, hours) => ({ user, queue, cpuHours: hours, memoryGiBHours: 2 * hours, gpuHours: 3 * hours });
const rows = [
  row("alice", "root.ml.serve", 1),
  row("alice", "root.ml.train.large", 2),
  row("alice", "root.web", 4),
  row("bob", "root.ml.serve", 8),
];

test("queues count toward their ancestor, and users stay apart", () => {
  const view = { by: ["user", "queue"], rows };
  expect(rollUp(view, 1)).toEqual([row("alice", "root.ml", 3), rows[2], row("bob", "root.ml", 8)]);
  expect(rollUp(view, 2)).toEqual([rows[0], row("alice", "root.ml.train", 2), rows[2], rows[3]]);
});

test("a depth without queues is refused", () => {
  expect(() => rollUp({ by: ["user"], rows: [] }, 1)).toThrow("--depth needs queue in --by");
});
