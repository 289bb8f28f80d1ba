import { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { InputTape } from "./input-tape.js";

const tapeOf = (keptBytes) =>
  new InputTape(Readable.from(["ab", "cd", "ef", "gh"].map((text) => Buffer.from(text))), keptBytes);

async function rest(tape, reader) {
  let text = "";
  for (
    let bytes = await tape.read(reader, reader.offset);
    bytes;
    bytes = await tape.read(reader, reader.offset + bytes.length)
  ) {
    text += bytes;
  }
  return text;
}

test("a late reader gets everything, from any byte", async () => {
  const tape = tapeOf(8);
  expect([await rest(tape, tape.join(0)), await rest(tape, tape.join(3))]).toEqual(["abcdefgh", "defgh"]);
});

test("past the limit the fastest waits for the slowest, and a late reader is refused", async () => {
  const tape = tapeOf(2);
  const [fast, slow] = [tape.join(0), tape.join(0)];
  const first = rest(tape, fast);
  await setImmediate();
  expect(tape.end).toBe(4);
  expect(await Promise.all([first, rest(tape, slow)])).toEqual(["abcdefgh", "abcdefgh"]);
  await expect(rest(tape, tape.join(0))).rejects.toThrow("are kept");
});
