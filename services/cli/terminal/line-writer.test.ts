import { Writable } from "node:stream";
import { expect, test } from "vitest";
import { LineWriter } from "./line-writer.js";

function sink() {
  const chunks = [];
  const stream = new Writable({ write: (chunk, _encoding, done) => chunks.push(chunk) && done() });
  return { stream, text: () => Buffer.concat(chunks).toString() };
}

test("two sources never break into each other's lines or characters", async () => {
  const { stream, text } = sink();
  const [a, b] = [new LineWriter(stream, "a "), new LineWriter(stream, "")];
  const bytes = Buffer.from("één\ntwo\nlast");
  await a.write(bytes.subarray(0, 1));
  await b.write(Buffer.from("other\n"));
  await a.write(bytes.subarray(1));
  await Promise.all([a.end(), b.end()]);
  expect(text()).toBe("other\na één\na two\na last\n");
});

test("a lone source's bytes pass as they come", async () => {
  const { stream, text } = sink();
  const writer = new LineWriter(stream, null);
  await writer.write(Buffer.from("50%\r"));
  await writer.end();
  expect(text()).toBe("50%\r");
});

test("a line without end is passed on in pieces", async () => {
  const { stream, text } = sink();
  await new LineWriter(stream, "").write(Buffer.alloc(2 ** 20, "x"));
  expect(text()).toHaveLength(2 ** 20 + 1);
});
