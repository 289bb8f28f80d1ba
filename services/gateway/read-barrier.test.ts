import { expect, test, vi } from "vitest";
import { ReadBarrier } from "./read-barrier.js";

test("reads ask the store only after a change, and once between them", async () => {
  const head = vi.fn(async () => ({ revision: 7 }));
  const reach = vi.fn(async () => true);
  const barrier = new ReadBarrier({ head }, reach);
  await barrier.awaitOwnWrites();
  expect(head).not.toHaveBeenCalled();
  barrier.noteWrite();
  await Promise.all([barrier.awaitOwnWrites(), barrier.awaitOwnWrites()]);
  await barrier.awaitOwnWrites();
  expect(reach.mock.calls).toEqual([[7]]);
});

test("a head that was asked for before a change does not do for a read after it", async () => {
  let revision = 1;
  const reach = vi.fn(async () => true);
  const barrier = new ReadBarrier({ head: async () => ({ revision }) }, reach);
  const earlier = barrier.awaitLatest();
  revision = 2;
  await Promise.all([earlier, barrier.awaitLatest()]);
  expect(reach.mock.calls).toEqual([[1], [2]]);
});

test("a gateway that lags says so, and one whose store is away serves what it has", async () => {
  const lagging = new ReadBarrier({ head: async () => ({ revision: 7 }) }, async () => false);
  await expect(lagging.awaitLatest()).rejects.toMatchObject({ reason: "UNAVAILABLE" });
  const cutOff = new ReadBarrier({ head: () => Promise.reject(new Error("away")) }, async () => false);
  await expect(cutOff.awaitLatest()).resolves.toBeUndefined();
});
