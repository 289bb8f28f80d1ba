import { expect, test } from "vitest";
import { codecs, DecodeError } from "../codec/codecs.js";
import { Chain } from "./chain.js";
import { history } from "./log.fixture.js";

const ours = history(5);
const theirs = history(5, "other");

test.each([
  ["an earlier batch", ours[0], "repeat"],
  ["the last batch again", ours[1], "repeat"],
  ["a batch too far ahead", ours[3], "gap"],
  ["another batch of the last revision", theirs[1], "fork"],
  ["the next revision of another history", theirs[2], "fork"],
])("%s does not move the chain", (_, stored, type) => {
  const chain = new Chain(ours[1], codecs.Batch.reader(new Map()));
  expect(chain.offer(stored.bytes)).toEqual({ type });
  expect(() => chain.offer(Buffer.from("garbage"))).toThrow(DecodeError);
  expect(chain.offer(ours[2].bytes)).toMatchObject({ type: "next", batch: { revision: 3 }, hash: ours[2].hash });
  expect([chain.revision, chain.hash]).toEqual([3, ours[2].hash]);
});
