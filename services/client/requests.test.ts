import { expect, test } from "vitest";
import { fromJson } from "../platform/codec/from-json.js";
import { completeAllocate, completeSettings } from "./requests.js";

test("what is left out gets the schema's default", () => {
  const changes = {
    requests: [{ id: "bare" }, { id: "nested", size: {}, prefer: {}, launch: { command: ["true"] } }],
    launch: [{ container: 1, launch: { command: ["true"] } }],
  };
  const call = { type: "Allocate", attempt: 1, sequence: 2, ...changes };
  expect(completeAllocate(changes, 1, 2, 0)).toEqual(fromJson("Allocate", call));
  expect(completeSettings({})).toEqual(fromJson("ApplicationSettings", {}));
});
