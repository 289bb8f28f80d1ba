import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fileSchemas } from "./file-schemas.js";

test.each([...fileSchemas()])("schemas/files/%s is current (node infra/generate-file-schemas.mjs)", (name, schema) => {
  expect(JSON.parse(readFileSync(`schemas/files/${name}`, "utf8"))).toEqual(schema);
});
