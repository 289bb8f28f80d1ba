import { expect, test } from "vitest";
import { eventFor } from "./privacy.js";

const [ann, bob, operator] = [
  { user: "ann", role: "user" },
  { user: "bob", role: "user" },
  { user: "op", role: "operator" },
];
const readersOf = (owner, event) =>
  [ann, bob, operator].filter((viewer) => JSON.stringify(eventFor(viewer, owner, event)).includes("s3cret"));

test("a refusal is for its caller, and not for the owner of the id that it named", () => {
  expect(readersOf("ann", { type: "CallRefused", user: "bob", message: "found s3cret" })).toEqual([bob, operator]);
});

test("only operators see the bytes of a held call", () => {
  expect(readersOf(null, { type: "CallHeld", value: "s3cret", digest: "s3cret" })).toEqual([operator]);
});
