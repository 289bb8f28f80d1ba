// Writes schemas/files/*.json from the built project. A test fails while they are out of date.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { fileSchemas } from "../dist/simulator/file-schemas.js";

mkdirSync("schemas/files", { recursive: true });
for (const [name, schema] of fileSchemas()) writeFileSync(`schemas/files/${name}`, JSON.stringify(schema, null, 2));
execFileSync("npx", ["biome", "format", "--write", "schemas/files"], { stdio: "inherit" });
