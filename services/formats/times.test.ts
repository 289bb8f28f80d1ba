import { expect, test } from "vitest";
import { readJobFile } from "./job-file.js";
import { parseBegin } from "./times.js";

const nowMs = Date.parse("2030-01-31T12:00Z");

test.each([
  ["in 2h", "2030-01-31T14:00Z"],
  ["+90m", "2030-01-31T13:30Z"],
  [" In 2 days ", "2030-02-02T12:00Z"],
  ["1h30m", "2030-01-31T13:30Z"],
  ["22:00Z", "2030-01-31T22:00Z"],
  ["09:00 utc", "2030-02-01T09:00Z"],
  ["2030-03-01T14:30+01:00", "2030-03-01T13:30Z"],
  ["2020-03-01T14:30Z", "2020-03-01T14:30Z"],
])("%j begins at %s", (text, expected) => {
  expect(parseBegin(text, nowMs, false)).toBe(Date.parse(expected));
});

test("a time without a zone is local, and is refused where the user's zone is not known", () => {
  expect(parseBegin("2030-03-01 14:30", nowMs, true)).toBe(new Date(2030, 2, 1, 14, 30).getTime());
  expect(() => parseBegin("2030-03-01 14:30", nowMs, false)).toThrow("needs its zone");
});

test.each([
  ["begin: soon", /job.yaml:1.*begin.*"soon" is not a time/],
  ["begin: 2030-02-30", /is not a time/],
  ['schedule: ""', /job.yaml:1.*schedule.*is empty/],
  ["schedule: 0 25 * * *", /job.yaml:1.*schedule.*not a cron expression/],
  ["schedule: 0 2 * * *\ntimeZone: Mars", /job.yaml:2.*timeZone.*not a time zone/],
])("a job file with %j is refused at its line", (keys, cause) => {
  expect(() => readJobFile(`${keys}\nrequests: [{id: a, command: x}]`, "job.yaml", "/")).toThrow(cause);
});
