import { expect, test } from "vitest";
import { LogText, tailBytes } from "./log-text.js";

function read(...pieces) {
  const text = new LogText();
  for (const piece of pieces) text.add(text.offset, Buffer.from(piece));
  return text;
}

test("a character or a colour code may be split between two pieces", () => {
  const bytes = Buffer.from("größe \x1b[31mrot\x1b[0m\r\n\nend");
  for (let cut = 0; cut <= bytes.length; cut++) {
    expect(read(bytes.subarray(0, cut), bytes.subarray(cut)).lines).toEqual(["größe rot", "", "end"]);
  }
});

test("a progress bar shows its last state", () => {
  expect(read("10%\r50%\r", "90%\r").lines).toEqual(["90%"]);
});

test("only the end is kept, from the start of a line", () => {
  const text = read("0123456789\n".repeat(tailBytes / 8), "last\n");
  expect(text.cut).toBe(true);
  expect(text.lines.join("\n").length).toBeLessThanOrEqual(tailBytes);
  expect([text.lines[0], text.lines.at(-1)]).toEqual(["0123456789", "last"]);
});

test("text from before a gap is dropped, and not joined to what follows it", () => {
  const text = read("early\n");
  text.add(1_000, Buffer.from("lf a line\nlate\n"));
  expect(text).toMatchObject({ lines: ["late"], cut: true, offset: 1_015 });
});
