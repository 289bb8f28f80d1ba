import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { BatchWriter, batchSchema, hashBatch } from "./batch.js";
import { codecs, DecodeError } from "./codecs.js";
import { fingerprintOf } from "./fingerprint.js";
import { fromJson } from "./from-json.js";
import { anyValue, foreignEncoder } from "./messages.fixture.js";
import { definitionsIn } from "./schemas.js";

const header = {
  revision: 7,
  epoch: 1,
  timeMs: 9,
  clockMs: 8,
  published: 6,
  previousHash: Buffer.alloc(32),
  offsets: [],
  format: 2,
};
const further = { retriable: true, cpuSeconds: 1.5, peakMemoryMiB: 9 };
const ended = { type: "ContainerEnded", container: 4, reason: "FAILED", exitCode: 1, message: "", ...further };

describe("BatchWriter", () => {
  test("gives the bytes of the whole batch, each time that it is used", () => {
    const writer = new BatchWriter();
    const property = fc.property(anyValue("Batch"), ({ events, ...rest }) => {
      for (const event of events) writer.add(event);
      expect(writer.count).toBe(events.length);
      expect(writer.seal(rest)).toEqual(codecs.Batch.encode({ ...rest, events }));
      expect([writer.count, writer.byteLength]).toEqual([0, 0]);
    });
    fc.assert(property, { seed: 5 });
  });

  test("knows its size while it grows, and keeps nothing of an event that it cannot write", () => {
    const writer = new BatchWriter();
    const events = Array.from({ length: 5000 }, (_, container) => ({ ...ended, container }));
    for (const event of events) writer.add(event);
    expect(() => writer.add({ ...ended, reason: "BORED" })).toThrow("BORED");
    expect(() => writer.add({ type: "Nothing" })).toThrow("Nothing");
    const size = writer.byteLength;
    const bytes = writer.seal({ ...header, previousHash: new Uint8Array(32) });
    const countBytes = 2;
    expect(bytes.length).toBe(codecs.Batch.encode({ ...header, events: [] }).length + countBytes + size);
    expect(codecs.Batch.decode(bytes)).toEqual({ ...header, events });
  });
});

test("a batch's hash is its SHA-256", () => {
  expect(hashBatch(Buffer.from("abc")).toString("hex")).toMatch(/^ba7816bf8f01cfea.{48}$/);
});

/** Another version of Heddle, whose schema is today's with a change. */
function version(change) {
  const schema = JSON.parse(batchSchema);
  change(Object.fromEntries(definitionsIn([schema]).named), schema.fields.at(-1).type.items);
  const encode = foreignEncoder(schema);
  const stored = new Map([[fingerprintOf(schema), JSON.stringify(schema)]]);
  return { stored, encode, reader: codecs.Batch.reader(stored), write: (...events) => encode({ ...header, events }) };
}

const addField = ({ ContainerEnded }) =>
  ContainerEnded.fields.splice(1, 0, {
    name: "peaks",
    type: ["null", { type: "array", items: "long" }],
    default: null,
  });
const addEvent = (_, events) =>
  events.unshift({ type: "record", name: "Audited", fields: [{ name: "by", type: "string" }] });

describe("a reader with stored schemas", () => {
  test("gives a field that an older version lacked its default", () => {
    const { reader, write } = version(({ Request }) => {
      Request.fields = Request.fields.filter(({ name }) => name !== "algorithm" && name !== "maxRunning");
    });
    const added = { type: "RequestsAdded", application: "a", requests: [fromJson("Request", { id: "r", count: 2 })] };
    expect(reader.decode(write(added, ended))).toStrictEqual({ ...header, events: [added, ended] });
  });

  test("reads an older version that had fewer events", () => {
    const { reader, write } = version((_, events) => events.shift());
    expect(reader.decode(write(ended)).events).toStrictEqual([ended]);
  });

  test("reads a newer version's batches until one makes use of a new field", () => {
    const { reader, write } = version(addField);
    expect(reader.decode(write({ ...ended, peaks: null })).events).toStrictEqual([ended]);
    expect(() => reader.decode(write({ ...ended, peaks: [1, 2 ** 40] }))).toThrow(/field.* is unknown.*upgraded/);
  });

  test("reads a newer version's batches until one has a new event", () => {
    const { reader, write, encode } = version(addEvent);
    const property = fc.property(anyValue("Batch"), (batch) => {
      expect(reader.decode(encode(batch))).toStrictEqual(batch);
    });
    fc.assert(property, { seed: 6, numRuns: 200 });
    expect(() => reader.decode(write(ended, { type: "Audited", by: "x" }))).toThrow(/Audited is unknown.*upgraded/);
  });

  test("reads a newer version's batches until one has a new symbol", () => {
    const { reader, write } = version(({ EndReason }) => EndReason.symbols.unshift("MIGRATED"));
    expect(reader.decode(write(ended)).events).toStrictEqual([ended]);
    expect(() => reader.decode(write({ ...ended, reason: "MIGRATED" }))).toThrow(/MIGRATED of .*EndReason is unknown/);
  });

  test("needs no stored schema for today's batches, and sees one that is stored later", () => {
    const { stored, write } = version(addEvent);
    const schemas = new Map();
    const reader = codecs.Batch.reader(schemas);
    expect(reader.decode(codecs.Batch.encode({ ...header, events: [ended] })).events).toEqual([ended]);
    expect(() => reader.decode(write(ended))).toThrow("unknown schema fingerprint");
    for (const [fingerprint, schema] of stored) schemas.set(fingerprint, schema);
    expect(reader.decode(write(ended)).events).toEqual([ended]);
  });

  test.each([
    ["{", /JSON/],
    [batchSchema, /another fingerprint/],
  ])("refuses a stored schema that was changed (%#)", (text, cause) => {
    const { stored, write } = version(addEvent);
    const reader = codecs.Batch.reader(new Map([...stored.keys()].map((fingerprint) => [fingerprint, text])));
    expect(() => reader.decode(write(ended))).toThrow(DecodeError);
    expect(() => reader.decode(write(ended))).toThrow(cause);
  });

  test("refuses a version that lacks a field with no default", () => {
    const { reader, write } = version(({ ContainerEnded }) => ContainerEnded.fields.shift());
    expect(() => reader.decode(write(ended))).toThrow(/cannot use the schema.*ContainerEnded.container/);
  });
});
