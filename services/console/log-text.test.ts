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

test.each([
  ["tput sgr0", "\x1b(B\x1b[m"],
  ["a saved and restored cursor", "\x1b7\x1b8"],
  ["keypad modes", "\x1b=\x1b>"],
  ["a window's title", "\x1b]0;title\x07"],
  ["a link", "\x1b]8;;http://example.org\x1b\\"],
  ["a device control string", "\x1bP+q544e\x1b\\"],
])("nothing shows of %s, nor of any first part of it", (_, code) => {
  expect(read(`a${code}b`).lines).toEqual(["ab"]);
  for (let length = 1; length < code.length; length++) expect(read(`a${code.slice(0, length)}`).lines).toEqual(["a"]);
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
