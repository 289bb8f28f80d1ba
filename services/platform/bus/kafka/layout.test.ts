import { expect, test } from "vitest";
import { Layout } from "./layout.js";

test("refuses a topic whose id is all zeros, as brokers on an old protocol version give", () => {
  const clusterDouble = (id) => ({
    topics: ["admin"],
    nameOf: (topic) => `heddle.${topic}`,
    describe: () => ({ errorCode: 0, id, partitions: [] }),
  });
  expect(() => new Layout(clusterDouble("0".repeat(32)))).toThrow(/heddle.admin no topic id.*inter.broker.protocol/);
  expect(new Layout(clusterDouble(`${"0".repeat(31)}1`)).visibleTopics()).toEqual(["admin"]);
});
