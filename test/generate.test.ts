import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterEach, beforeEach, describe, expect, test } from "vitest";

const repository = fileURLToPath(new URL("../", import.meta.url));
const round = { name: "round", type: "long", doc: "Counts up." };
let root: string;

function writeSchema(fields: object[], doc: string | null = "A test message.", name = "Ping") {
  const schema = { type: "record", name, namespace: "heddle", doc: doc ?? undefined, fields };
  writeFileSync(join(root, `schemas/${name.toLowerCase()}.avsc`), JSON.stringify(schema));
}

function generate(...flags: string[]) {
  const { status, stderr } = spawnSync(process.execPath, [join(root, "infra/generate.mjs"), ...flags]);
  return { status, message: stderr.toString().trim() };
}

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "heddle-generate-"));
  for (const folder of ["schemas", "services/core"]) mkdirSync(join(root, folder), { recursive: true });
  for (const file of ["infra/generate.mjs", "infra/generate-defaults.mjs", "infra/schema-changes.mjs"])
    cpSync(join(repository, file), join(root, file));
  symlinkSync(join(repository, "node_modules"), join(root, "node_modules"));
  writeSchema([round]);
  expect(generate()).toEqual({ status: 0, message: "" });
});

afterEach(() => rmSync(root, { recursive: true }));

test("--check names what is out of date, and writes nothing", () => {
  const types = () => readFileSync(join(root, "services/core/messages.generated.ts"), "utf8");
  expect(generate("--check").status).toBe(0);

  writeSchema([{ ...round, type: "int" }]);
  expect(generate("--check")).toEqual({
    status: 1,
    message: "out of date: schemas/fingerprints.json. Run: make generate",
  });

  writeSchema([{ ...round, doc: "Counts down." }]);
  expect(generate("--check").message).toMatch(/^out of date: services\/core\/messages.generated.ts\. /);
  expect(types()).toContain("Counts up.");

  generate();
  expect(types()).toContain("/** Counts down. */\n  readonly round: number;");
});

test("--check names each type and field without a doc", () => {
  writeSchema([{ name: "round", type: "long" }], null);
  expect(generate("--check")).toEqual({
    status: 1,
    message: "schemas/ping.avsc: Ping has no doc\nschemas/ping.avsc: Ping.round has no doc",
  });
});

test.each([
  [{ type: "Missing" }, "the type Missing is neither defined"],
  [{ type: { type: "map", values: "long" } }, 'does not support "map"'],
  [{ type: ["int", "string"] }, "int is in a union of several types"],
  [{ name: "type" }, "kept for the tag"],
  [{ default: "soon" }, "incompatible field default"],
])("refuses a field with %j", (change, cause) => {
  writeSchema([{ ...round, ...change }]);
  expect(generate()).toEqual({ status: 1, message: expect.stringContaining(cause) });
});

describe("against a release", () => {
  const record = (name, fields = [], more = {}) => ({ type: "record", name, fields, ...more });
  const mood = (symbols = ["CALM"], more = {}) => ({
    name: "mood",
    type: { type: "enum", name: "Mood", symbols, ...more },
  });
  const notice = (...more) => ({ name: "notice", type: [record("Seen", [round]), record("Missed"), ...more] });
  const added = { name: "added", type: "int", default: 0 };
  const writeReply = (fields) => writeSchema(fields, null, "Reply");

  beforeEach(() => {
    writeSchema([round], null, "Call");
    writeReply([mood(), notice()]);
    expect(generate("--release", "1.0.0")).toEqual({ status: 0, message: "" });
  });

  test.each([
    [[round, { name: "added", type: "int" }], "Ping.added is new, so it needs a default"],
    [[{ ...round, type: "int" }], "Ping.round was long, which cannot be read as int"],
    [[{ ...round, type: ["null", "string"] }], "Ping.round has lost long"],
  ])("refuses a change that could not read it (%#)", (fields, cause) => {
    writeSchema(fields);
    expect(generate()).toEqual({ status: 1, message: `against release 1.0.0: ${cause}` });
  });

  test.each([
    [[mood(["CALM", "CROSS"]), notice()], /CROSS is new, so Mood needs "fallbacks"/],
    [[mood(["CALM", "A", "B"], { fallbacks: { A: "B", B: "A" } }), notice()], /A is new/],
    [[mood(), notice(record("Lost"))], /Lost is new in Reply.notice, so it needs "fallback"/],
    [[mood(), notice(record("Lost", [], { fallback: { type: "Seen" } }))], /gives no value for Seen.round/],
    [[notice()], /Reply.mood is gone, and had no default/],
  ])("refuses a reply that could not be written for its callers (%#)", (fields, cause) => {
    writeSchema([round, added], null, "Call");
    writeReply(fields);
    expect(generate()).toEqual({ status: 1, message: expect.stringMatching(cause) });
  });

  test("takes defaults and fallbacks, once the callers can be told apart", () => {
    const moods = mood(["CALM", "CROSS", "LIVID"], { fallbacks: { LIVID: "CROSS", CROSS: "CALM" } });
    writeReply([moods, notice(record("Lost", [], { fallback: { type: "Seen", round: 0 } })), added]);
    expect(generate().message).toMatch(/Reply has changed, so Call must too/);
    writeSchema([round, added], null, "Call");
    expect(generate()).toEqual({ status: 0, message: "" });
  });

  test("demands that what an old agent lacks of a start order can be seen in the request", () => {
    const write = (ordered, asked) => {
      writeSchema([{ name: "order", type: record("StartOrder", [round, ...ordered]) }], null, "Assignments");
      writeSchema([{ name: "request", type: record("Request", [round, ...asked]) }], null, "Ask");
    };
    write([], []);
    generate("--release", "1.1.0");
    write([added], []);
    expect(generate().message).toMatch(/its agents cannot read added of a start order/);
    write([{ ...added, dispensable: true }], []);
    expect(generate().status).toBe(0);
    write([added], [added]);
    expect(generate().status).toBe(0);
    expect(readFileSync(join(root, "services/core/order-gaps.generated.ts"), "utf8")).toContain(
      '{"path":["added"],"default":0}',
    );
  });

  test("never replaces it, and notices an edit", () => {
    expect(generate("--release", "1.0.0").message).toMatch(/1.0.0\/ exists/);
    writeSchema([round, added], null, "Call");
    cpSync(join(root, "schemas/call.avsc"), join(root, "schemas/released/1.0.0/call.avsc"));
    expect(generate().message).toMatch(/A release is never edited/);
  });
});
