import { expect, test } from "vitest";
import { busContract } from "./bus.contract.js";
import { collect, eventually, message, textsOf } from "./bus.fixture.js";
import { createInProcessBus } from "./in-process.js";

busContract("the in-process bus", async () => createInProcessBus());

test("has no identity, and keeps nothing for a reader that is not there", async () => {
  const bus = createInProcessBus();
  expect(await bus.identity()).toBeNull();
  await bus.send([message("requests", "unheard")]);
  const { received } = await collect(bus, "requests", "start");
  await bus.send([message("requests", "heard")]);
  await eventually(() => expect(textsOf(received)).toEqual(["heard"]));
});

test("refuses to send to a reader that has too much waiting, but not to others", async () => {
  const bus = createInProcessBus();
  await collect(bus, "events");
  const large = { topic: "events", key: null, value: Buffer.alloc(1024 * 1024) };
  const accepted = bus.send(Array(257).fill(large));
  const [refused, elsewhere] = [bus.send([large]), bus.send([message("admin", "call")])];
  await expect(refused).rejects.toThrow("too much is waiting");
  await Promise.all([accepted, elsewhere]);
});
