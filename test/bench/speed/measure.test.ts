import { expect, test } from "vitest";
import { kafkaBrokers } from "../../support/kafka.js";
import { measure } from "./measure.mjs";
import { workloads } from "./workloads.mjs";

// The floor's doubles stand on the services' internals, and no type check sees when those change.
test.each([
  ["the services", false],
  ["the floor", true],
])("a small round of the speed benchmark runs on %s", async (_, floor) => {
  const workload = { ...workloads.singles, nodes: 10, masters: 2 };
  const { sizes } = await measure(workload, { kafka: { brokers: await kafkaBrokers() }, floor, rounds: 1 });
  expect(sizes).toMatchObject({ nodes: 10, masters: 2, held: 200 });
});
