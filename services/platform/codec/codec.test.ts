import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createCodec } from "./codec.js";
import { codecs, DecodeError } from "./codecs.js";
import { compile } from "./compile.js";
import { fingerprintOf } from "./fingerprint.js";
import { anyValue, foreignEncoder, varint } from "./messages.fixture.js";
import { releases } from "./releases.js";
import { resolvedSchema } from "./schemas.js";
import { headerOf } from "./single-object.js";

describe.each(releases())("release $version", ({ fingerprints, definitions }) => {
  test.each(Object.keys(fingerprints))("any %s that it wrote is read, and can be written for it again", (name) => {
    const { fingerprint } = fingerprints[name];
    const encode = foreignEncoder(resolvedSchema(name, definitions()));
    const property = fc.property(anyValue(name, definitions()), (value) => {
      const bytes = encode(value);
      expect(codecs[name].formatOf(bytes)).toBe(fingerprint);
      const read = codecs[name].decode(bytes);
      expect(read).toMatchObject(value);
      expect(codecs[name].decode(codecs[name].encode(read))).toStrictEqual(read);
      expect(codecs[name].encodeAs(fingerprint, read)).toEqual(bytes);
    });
    fc.assert(property, { seed: 7, numRuns: 50 });
  });

  test.each(["Reply", "Assignments"])("any %s of today can be written for it", (name) => {
    const { fingerprint } = fingerprints[name];
    const property = fc.property(anyValue(name), (value) => {
      const bytes = codecs[name].encodeAs(fingerprint, value);
      expect(codecs[name].encodeAs(fingerprint, codecs[name].decode(bytes))).toEqual(bytes);
      expect(codecs[name].formatOf(bytes)).toBe(fingerprint);
    });
    fc.assert(property, { seed: 8, numRuns: 100 });
  });
});

test("release 0.1.0 refuses today's batches, whose newer fields it would drop unseen", () => {
  const [first] = releases();
  const reader = compile(resolvedSchema("Batch", first.definitions()));
  expect(() => reader.createResolver(codecs.Batch.avroType)).toThrow(/cannot read "long" as "int"/);
});

describe("a message that has changed", () => {
  const record = (name, fields, more = {}) => ({ type: "record", name, fields, ...more });
  const id = { name: "id", type: "long" };
  const news = (symbols, oldFields, ...laterKinds) => {
    const reason = { type: "enum", name: "Reason", symbols, fallbacks: { EVICTED: "STOPPED", MOVED: "EVICTED" } };
    const kinds = [record("Gone", [id, { name: "reason", type: reason }, ...oldFields]), record("Nothing", [])];
    const items = { name: "items", type: { type: "array", items: [...kinds, ...laterKinds] } };
    return { ...record("News", [items]), namespace: "heddle" };
  };
  const old = news(["DONE", "STOPPED"], [{ name: "note", type: "string", default: "" }]);
  const today = news(
    ["MOVED", "EVICTED", "DONE", "STOPPED"],
    [{ name: "peak", type: "int", default: -1 }],
    record("Expired", [id], { fallback: { type: "Gone", reason: "EVICTED" } }),
    record("Resized", [id], { fallback: { type: "Nothing" } }),
  );
  const format = fingerprintOf(old);
  const codec = createCodec(
    "News",
    () => today,
    () => new Map([[format, () => old]]),
  );
  const writeOld = foreignEncoder(old);

  test("reaches an older reader with each item in its place, as its fallback", () => {
    const items = [
      { type: "Gone", id: 1, reason: "MOVED", peak: 9 },
      { type: "Resized", id: 2 },
      { type: "Expired", id: 3 },
    ];
    const stopped = { type: "Gone", reason: "STOPPED", note: "" };
    const expected = writeOld({ items: [{ ...stopped, id: 1 }, { type: "Nothing" }, { ...stopped, id: 3 }] });
    expect(codec.encodeAs(format, { items })).toEqual(expected);
    expect(codec.decode(codec.encode({ items }))).toStrictEqual({ items });
  });

  test("is read from an older writer with defaults", () => {
    const bytes = writeOld({ items: [{ type: "Gone", id: 1, reason: "DONE", note: "dropped" }] });
    expect(codec.decode(bytes)).toStrictEqual({ items: [{ type: "Gone", id: 1, reason: "DONE", peak: -1 }] });
  });

  test.each([
    ["a huge count", [varint(2 ** 31)], /claims 2147483648 items/],
    ["a long too high", [2, 0, varint(2n ** 63n - 1n), 0, 0, 0], /long is outside/],
    ["a union index past the end", [2, varint(2), 0], /union index: 2/],
    // Skipped unchecked, the length would lead back to the count, for ever.
    ["a negative length in a field that is dropped", [2, 0, 0, 0, varint(-5), 0], /end before/],
  ])("refuses %s from an older writer", (_, body, cause) => {
    const bytes = Buffer.from([...headerOf(format), ...body.flat()]);
    expect(() => codec.decode(bytes)).toThrow(DecodeError);
    expect(() => codec.decode(bytes)).toThrow(cause);
  });
});
