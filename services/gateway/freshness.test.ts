import { expect, test, vi } from "vitest";
import { Freshness } from "./freshness.js";

test("reads ask the store only after a change, and once between them", async () => {
  const head = vi.fn(async () => ({ revision: 7 }));
  const reach = vi.fn(async () => true);
  const freshness = new Freshness({ head }, reach);
  await freshness.ensure();
  expect(head).not.toHaveBeenCalled();
  freshness.changed();
  await Promise.all([freshness.ensure(), freshness.ensure()]);
  await freshness.ensure();
  expect(reach.mock.calls).toEqual([[7]]);
});

test("a head that was asked for before a change does not do for a read after it", async () => {
  let revision = 1;
  const reach = vi.fn(async () => true);
  const freshness = new Freshness({ head: async () => ({ revision }) }, reach);
  const earlier = freshness.ensureLatest();
  revision = 2;
  await Promise.all([earlier, freshness.ensureLatest()]);
  expect(reach.mock.calls).toEqual([[1], [2]]);
});

test("a gateway that lags says so, and one whose store is away serves what it has", async () => {
  const lagging = new Freshness({ head: async () => ({ revision: 7 }) }, async () => false);
  await expect(lagging.ensureLatest()).rejects.toMatchObject({ reason: "UNAVAILABLE" });
  const cutOff = new Freshness({ head: () => Promise.reject(new Error("away")) }, async () => false);
  await expect(cutOff.ensureLatest()).resolves.toBeUndefined();
});
