import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { limits } from "./limits.js";

test("docs/limits.md has one row for each limit, with its value", () => {
  const page = readFileSync(new URL("../../docs/limits.md", import.meta.url), "utf8");
  const rows = [...page.matchAll(/^\| `(\w+)` \| ([\d,]+) \| .+ \|$/gm)];
  const listed = rows.map(([, name, value]) => `${name} ${value.replaceAll(",", "")}`);
  const defined = Object.entries(limits).map(([name, value]) => `${name} ${value}`);
  expect(listed.sort()).toEqual(defined.sort());
});
