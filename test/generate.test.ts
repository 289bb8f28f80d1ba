import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterEach, beforeEach, expect, test } from "vitest";

const repository = fileURLToPath(new URL("../", import.meta.url));
const round = { name: "round", type: "long", doc: "Counts up." };
let root: string;

function writeSchema(fields: object[], doc: string | null = "A test message.") {
  const schema = { type: "record", name: "Ping", namespace: "heddle", doc: doc ?? undefined, fields };
  writeFileSync(join(root, "schemas/ping.avsc"), JSON.stringify(schema));
}

function generate(...flags: string[]) {
  const { status, stderr } = spawnSync(process.execPath, [join(root, "infra/generate.mjs"), ...flags]);
  return { status, message: stderr.toString().trim() };
}

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "heddle-generate-"));
  for (const folder of ["schemas", "services/core"]) mkdirSync(join(root, folder), { recursive: true });
  for (const file of ["infra/generate.mjs", "infra/schema-changes.mjs"])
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
