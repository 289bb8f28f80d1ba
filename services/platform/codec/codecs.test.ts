import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { longRange } from "./checked-types.js";
import { codecs, DecodeError } from "./codecs.js";
import { compile } from "./compile.js";
import { fingerprintOf } from "./fingerprint.js";
import { anyValue, foreignEncoder, varint } from "./messages.fixture.js";
import { schemaFiles } from "./schemas.js";
import { headerOf } from "./single-object.js";

const folder = new URL("../../../schemas/", import.meta.url);
const readJson = (file) => JSON.parse(readFileSync(new URL(file, folder), "utf8"));
const message = (name, ...body) => Buffer.from([...headerOf(codecs[name].fingerprint), ...body.flat()]);

describe.each(Object.entries(codecs))("%s", (name, codec) => {
  test("writes the bytes that plain avsc writes, and reads them back as plain data", () => {
    const encode = foreignEncoder(JSON.parse(codec.schema));
    const property = fc.property(anyValue(name), (value) => {
      const bytes = codec.encode(value);
      expect(bytes.toString("hex")).toBe(encode(value).toString("hex"));
      expect(codec.decode(bytes)).toStrictEqual(value);
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });

  test("refuses a message that is cut short", () => {
    const property = fc.property(anyValue(name), fc.nat(), (value, cut) => {
      const bytes = codec.encode(value);
      expect(() => codec.decode(bytes.subarray(0, cut % bytes.length))).toThrow(DecodeError);
    });
    fc.assert(property, { seed: 2, numRuns: 100 });
  });

  test("either refuses damaged bytes, or reads a value that it can write again in no more space", () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
    const property = fc.property(anyValue(name), damage, (value, changes) => {
      const bytes = codec.encode(value);
      for (const [place, byte] of changes) bytes[10 + (place % (bytes.length - 10))] = byte;
      let read: unknown;
      try {
        read = codec.decode(bytes);
      } catch (error) {
        return error instanceof DecodeError;
      }
      return codec.encode(read).length <= bytes.length;
    });
    fc.assert(property, { seed: 3, numRuns: 200 });
  });

  test("has the published fingerprint", () => {
    expect(readJson("fingerprints.json")[name]).toEqual({ file: schemaFiles[name], fingerprint: codec.fingerprint });
  });
});

test("every schema file has a codec, and those for masters need no other file", () => {
  expect(readdirSync(folder).filter((file) => file.endsWith(".avsc"))).toEqual(Object.values(schemaFiles).sort());
  expect(JSON.parse(codecs.Call.schema)).toEqual(readJson("requests.avsc"));
  expect(JSON.parse(codecs.Reply.schema)).toEqual(readJson("replies.avsc"));
});

test("fingerprints are those of Avro's own test cases", () => {
  const signed = (schema) => Buffer.from(fingerprintOf(schema), "hex").readBigInt64LE();
  expect(signed("null")).toBe(7195948357588979594n);
  expect(signed("int")).toBe(8247732601305521295n);
});

test("reads a call that Python's fastavro 1.14 wrote", () => {
  const written =
    "c301cb0b143b5b91a61a06776562087a6fc3ab00000402808080808040000202720006d00f8004000000000206737364000000000e" +
    "70617469656e740000000000000000000000028a80808080808008000000000000";
  const requests = [{ id: "r", count: 3, where: "ssd" }];
  const body = { type: "Allocate", attempt: 1, sequence: 2 ** 40, requests, release: [2 ** 51 + 5] };
  const expected = codecs.Call.fromJson({ application: "web", user: "zoë", body });
  expect(codecs.Call.decode(Buffer.from(written, "hex"))).toStrictEqual(expected);
});

test("reads arrays in several blocks, with and without their sizes", () => {
  const groups = [varint(-2), varint(4), 2, 0x61, 2, 0x62, varint(1), 2, 0x63, 0].flat();
  const keepAlive = [6, 2, 0, 0];
  expect(codecs.Call.decode(message("Call", 0, 0, groups, 0, keepAlive)).groups).toEqual(["a", "b", "c"]);
});

test("matches looks only at the header", () => {
  const bytes = codecs.Marker.encode({ epoch: 1, round: 2 });
  const inputs = [bytes, bytes.subarray(0, 10), bytes.subarray(0, 9), null];
  expect(inputs.map(codecs.Marker.matches)).toEqual([true, true, false, false]);
  expect(codecs.Proposal.matches(bytes)).toBe(false);
});

test.each([
  ["no value", "Call", null, /has no value/],
  ["JSON", "Call", Buffer.from('{"application":"a"}'), /starts with the bytes C3 01/],
  ["another schema", "Call", message("Marker", 2, 2), /unknown schema fingerprint [0-9a-f]{16}: .* no Call/],
  ["trailing bytes", "Marker", message("Marker", 2, 2, 0), /ends at byte 12 of 13/],
  ["a huge count", "Call", message("Call", 0, 0, varint(2 ** 31)), /claims 2147483648 items/],
  ["a huge negative count", "Call", message("Call", 0, 0, varint(-(2 ** 40)), 2), /claims 1099511627776 items/],
  ["a huge count in a later block", "Call", message("Call", 0, 0, 2, 0, varint(2 ** 31)), /claims/],
  ["a huge inner count", "Proposal", message("Proposal", 0, 0, 0, 2, 0, 0, 0, 2, varint(2 ** 31)), /claims/],
  ["an endless count", "Call", message("Call", 0, 0, Array(400).fill(0x80), 0), /claims NaN/],
  ["a huge string", "Call", message("Call", varint(2 ** 40)), /end before/],
  ["a negative string length", "Call", message("Call", varint(-1), 0, 0, 0, 6, 2, 0, 0), /end before/],
  ["Latin-1 text", "Call", message("Call", 2, 0xe9), /not UTF-8/],
  ["an int of 33 bits", "DeadLetter", message("DeadLetter", 0, varint(2 ** 31), 0, 0, 0), /32 bits/],
  ["a long too high", "Marker", message("Marker", varint(2n ** 63n - 1n), 0), /long is outside/],
  ["a long too low", "Marker", message("Marker", varint(longRange.min - 1), 0), /long is outside/],
  ["an endless long", "Marker", message("Marker", Array(400).fill(0x80), 0, 0), /long is outside/],
  ["a union index past the end", "Call", message("Call", 0, 0, 0, 0, varint(60)), /union index: 60/],
  ["a negative union index", "Call", message("Call", 0, 0, 0, varint(-1)), /union index: -1/],
  ["an enum index past the end", "Reply", message("Reply", 0, 2, 6, varint(60)), /enum index: 60/],
])("refuses %s", (_, name, bytes, cause) => {
  expect(() => codecs[name].decode(bytes)).toThrow(DecodeError);
  expect(() => codecs[name].decode(bytes)).toThrow(cause);
});

test("refuses an array of items that take no bytes", () => {
  const items = { type: "record", name: "Empty", fields: [] };
  const type = compile({ type: "record", name: "List", fields: [{ name: "all", type: { type: "array", items } }] });
  expect(() => type.decode(Buffer.from([2, 2, 2, 0]), 0)).toThrow(/take no bytes/);
});

test("a text cut inside an emoji is still written as UTF-8", () => {
  const letter = { topic: "requests", partition: 0, offset: 0, timeMs: 0, key: null, cause: "ok 😀".slice(0, -1) };
  expect(codecs.DeadLetter.decode(codecs.DeadLetter.encode(letter)).cause).toBe("ok \ufffd");
});

test.each([longRange.min - 1, longRange.max + 1, 0.5, Number.NaN, "1"])("does not write %s as a long", (round) => {
  expect(() => codecs.Marker.encode({ epoch: 1, round })).toThrow(/long/);
  expect(codecs.Marker.decode(codecs.Marker.encode({ epoch: 2, round: 3 }))).toEqual({ epoch: 2, round: 3 });
});

test("a large message leaves those written before it as they were", () => {
  const letters = [1, 300_000, 2].map((n) => ({
    topic: "t",
    partition: n,
    offset: 0,
    timeMs: 0,
    cause: "é".repeat(n),
    key: null,
  }));
  expect(letters.map(codecs.DeadLetter.encode).map(codecs.DeadLetter.decode)).toEqual(letters);
});
