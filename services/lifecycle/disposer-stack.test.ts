import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { DisposerStack } from "./disposer-stack.js";

test("closes the last first, one at a time and once, past one that fails", async () => {
  const [stack, closed] = [new DisposerStack(), []];
  stack.defer(() => closed.push("store"));
  stack.defer(() => Promise.reject(new Error("the bus is stuck")));
  stack.defer(() => setImmediate().then(() => closed.push("server")));
  const outcomes = await Promise.allSettled([stack.disposeAsync(), stack.disposeAsync()]);
  expect(outcomes.map(({ reason }) => reason.message)).toEqual(["the bus is stuck", "the bus is stuck"]);
  expect(closed).toEqual(["server", "store"]);
});

test("loses no error when several fail", async () => {
  const stack = new DisposerStack();
  for (const name of ["a", "b"]) stack.defer(() => Promise.reject(name));
  await expect(stack.disposeAsync()).rejects.toMatchObject({ errors: ["b", "a"] });
});
