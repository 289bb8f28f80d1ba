import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { InputError } from "../core/errors.js";
import { readJobFile, readJobValue } from "./job-file.js";

const digest = "0123".repeat(16);
const everyKey = `name: index
queue: search
priority: -2
tags: [weekly]
requests:
  - id: shards
    role: indexer
    count: 3
    cpu: 500m
    memory: 2 Gi
    gpu: 0.25
    resources: {seats: 2}
    priority: 4
    tags: [disk]
    where: ssd && zone=b
    constraint: NOTIN,NODE,all/noisy
    maxPerNode: 1
    maxPerRack: 2
    prefer: {nodes: [n1], racks: [r1], relax: rack}
    algorithm: soft
    execution: opportunistic
    command: [sleep, 10]
    cwd: /srv/index
    artifacts: [{url: "https://example.org/index.tgz", sha256: "${digest}"}]
    env: {N: 1, X: true}
    secrets: {KEY: search-key}
    ports: [http]
    retries: 2
    maxRunning: 2
    pool: fast
    timeLimit: 1h30m
    killGrace: 0
`;

/** A job with one request, whose further keys start on line 4. */
const withLines = (...lines) =>
  `requests:\n  - id: a\n    command: work\n${lines.map((line) => `    ${line}\n`).join("")}`;
const requestOf = (...lines) => readJobFile(withLines(...lines), "job.yaml").requests[0];

function errorOf(text) {
  try {
    readJobFile(text, "job.yaml");
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    return error.message;
  }
  throw new Error("the file was taken");
}

test("every key reaches the message", () => {
  expect(readJobFile(everyKey, "job.yaml")).toMatchObject({
    settings: { name: "index", queue: "search", priority: -2, tags: ["weekly"] },
    requests: [
      {
        id: "shards",
        role: "indexer",
        count: 3,
        size: { cpuMilli: 500, memoryMiB: 2048, gpuMilli: 250, named: [{ name: "seats", amount: 2 }] },
        priority: 4,
        tags: ["disk"],
        where: "ssd && zone=b",
        constraint: "NOTIN,NODE,all/noisy",
        maxPerNode: 1,
        maxPerRack: 2,
        prefer: { nodes: ["n1"], racks: ["r1"], relax: "RACK" },
        algorithm: "soft",
        gang: null,
        execution: "OPPORTUNISTIC",
        launch: {
          command: ["sleep", "10"],
          cwd: "/srv/index",
          cwdOptional: false,
          env: [
            { name: "N", value: "1" },
            { name: "X", value: "true" },
          ],
          secrets: [{ name: "KEY", secret: "search-key" }],
          artifacts: [{ url: "https://example.org/index.tgz", sha256: digest }],
          ports: ["http"],
          killGraceMs: 0,
        },
        retries: 2,
        service: false,
        maxRunning: 2,
        pool: "fast",
        timeLimitMs: 5_400_000,
      },
    ],
  });
  expect(requestOf("gang: g", "retries: always")).toMatchObject({ gang: "g", retries: 0, service: true });
});

test("the defaults are those of the wire format", async () => {
  const { fromJson } = await import("../platform/codec/from-json.js");
  expect(readJobFile(withLines("count:"), "job.yaml")).toEqual({
    settings: fromJson("ApplicationSettings", {}),
    requests: [fromJson("Request", { id: "a", launch: { command: ["sh", "-c", "work"] } })],
  });
});

test.each([
  ["a byte-order mark", `\uFEFF${everyKey}`],
  ["CRLF", everyKey.replaceAll("\n", "\r\n")],
  ["comments and trailing blanks", `---\n# The index.\n${everyKey.replaceAll("\n", " \t# note\n\n")}`],
  ["JSON indented with tabs", JSON.stringify({ $schema: "job.json", ...parse(everyKey) }, null, "\t")],
])("%s changes nothing", (_, text) => {
  expect(readJobFile(text, "job.yaml")).toEqual(readJobFile(everyKey, "job.yaml"));
});

test("a parsed value reads like its file, and its mistakes have a path", () => {
  expect(readJobValue(parse(everyKey))).toEqual(readJobFile(everyKey, "job.yaml"));
  expect(() => readJobValue({ requests: [{ id: "a" }] })).toThrow("job: requests[0].command: this key is missing");
  expect(() => readJobValue(JSON.parse(`${"[".repeat(5000)}${"]".repeat(5000)}`))).toThrow("nested more than 64 deep");
});

test("text that looks like a number stays as it was typed", () => {
  const { env } = requestOf(
    "env: {V: 1.10, ZIP: 007, BIG: 12345678901234567890, E: 1e3, T: True, __proto__: no}",
  ).launch;
  expect(env.map(({ value }) => value)).toEqual(["1.10", "007", "12345678901234567890", "1e3", "True", "no"]);
});

test("anchors and merge keys work, however often they are used", () => {
  const uses = Array.from({ length: 300 }, (_, i) => `  - {<<: *base, id: r${i}, cpu: 2}\n`).join("");
  const { requests } = readJobFile(
    `x-base: &base {command: work, cpu: 1, memory: 1Gi}\nrequests:\n${uses}`,
    "job.yaml",
  );
  expect(requests).toHaveLength(300);
  expect(requests[299].size).toMatchObject({ cpuMilli: 2000, memoryMiB: 1024 });
});

describe("a mistake is named with its line", () => {
  test.each([
    ["memroy: 1Gi", "requests[0].memroy: unknown key; did you mean memory?"],
    ["time_limit: 1m", "did you mean timeLimit?"],
    ["replicas: 2", "did you mean count?"],
    ["flavour: mint", "the keys here are id, role"],
    ["memory: 512", '"512" needs a unit'],
    ["timeLimit: 60", '"60" needs a unit'],
    ["count: 1.5", "is not a whole number"],
    ["count: 1.000", "is not a whole number"],
    ["retries: often", "is not a number or always"],
    ["execution: maybe", "is not one of guaranteed, opportunistic"],
    ["env: [A=1]", "expected a mapping"],
    ["env: {A: }", "requests[0].env.A: expected one value, but there is none"],
    ["prefer: {nodes:n1}", "a colon needs a space"],
    ["id: b", '"id" is already set on line 2'],
    ["where: !ssd", "put the whole value in quotes"],
    ["where: ! ssd", "put the whole value in quotes"],
    ["where: !ssd && fast", "put the whole value in quotes"],
    ["tags: *.log", "put the whole value in quotes"],
    ["role: a: b", "put the whole value in quotes"],
    ["tags: &loop [*loop]", "stands inside the value that it names"],
    ["where: ssd &&", "requests[0].where: "],
    ["gpu: 1.5", "requests[0].gpu: "],
    ["cwd: here", "requests[0].cwd: "],
    ["timeLimit: 0s", "requests[0].timeLimit: "],
    ['env: {"A=B": 1}', "requests[0].env.A=B: "],
  ])("%s", (line, cause) => {
    const message = errorOf(withLines(line));
    expect(message).toMatch(/^job\.yaml:4: /);
    expect(message).toContain(cause);
  });

  test.each([
    ["", "job.yaml: the file is empty"],
    [`\`\`\`yaml\n${withLines()}\`\`\``, "job.yaml:1: remove the ``` lines"],
    [`name:\u00A0a\n${withLines()}`, "job.yaml:1: this line has a no-break space"],
    [`name:a\n${withLines()}`, 'job.yaml:1: expected "key: value"'],
    ['// mine\n{"name": "a"}', "job.yaml:1: a comment starts with #"],
    ['// mine\n{"name":"a"}', "job.yaml:1: a comment starts with #"],
    ["#!/bin/bash\n#SBATCH -n 2\npip install requests", "job.yaml: this is a Slurm script"],
    [`#SBATCH -n 2\n${withLines()}queue: ""`, "job.yaml:5: queue: "],
    ["- a", "job.yaml:1: expected a mapping"],
    ["name: a", "job.yaml:1: requests: this key is missing"],
    ["requests:\n  id: a", 'job.yaml:1: requests: expected a list, not a mapping (each item starts with "- ")'],
    ["requests:\n\t- id: a", "job.yaml:2: this line is indented with a tab"],
    [`${withLines()}  - {id: a, command: work}`, "job.yaml:4: requests[1]"],
    [`${withLines()}---\nname: b`, "job.yaml:4: a second document"],
    [`${withLines()}queue: ""`, "job.yaml:4: queue: "],
    ["x-a: &a\n  memory: 1\nrequests:\n  - {<<: *a, id: a, command: work}", "job.yaml:2: requests[0].memory"],
    ["requests: [{id: a, command: work, constraint: IN,NODE,x}]", "a value with commas needs quotes"],
    [`a: ${"[".repeat(20_000)}`, "job.yaml:1: "],
    [
      `a: &a [x]\n${[..."bcdefghijkl"].map((k, i) => `${k}: &${k} [${`*${"abcdefghijk"[i]}, `.repeat(9)}]\n`).join("")}`,
      "each alias counts as all that it stands for",
    ],
  ])("in file %#", (text, cause) => {
    expect(errorOf(text)).toContain(cause);
  });

  test("several come at once, in the order of the file", () => {
    const lines = errorOf(withLines("nmae: x", "memory: lots", "cpu: -1", "tgas: y")).split("\n");
    expect(lines.map((line) => line.split(":")[1])).toEqual(["4", "5", "6", "7"]);
  });

  test("control characters do not reach the terminal", () => {
    expect(errorOf(withLines('"\\e[2J": 1'))).not.toContain("\u001b");
  });
});

test.for([
  [".", "/jobs/nightly"],
  ["./src", "/jobs/nightly/src"],
  ["../data", "/jobs/data"],
  ["/srv", "/srv"],
])("cwd: %s in a file in /jobs/nightly is %s", ([typed, cwd]) => {
  const { requests } = readJobFile(`requests: [{id: a, command: ls, cwd: ${typed}}]`, "job.yaml", "/jobs/nightly");
  expect(requests[0].launch.cwd).toBe(cwd);
});

test("a job that comes from no folder cannot have a relative cwd", () => {
  expect(() => readJobFile("requests: [{id: a, command: ls, cwd: .}]", "job")).toThrow("requests[0].cwd: ");
});

test("a long run of comments changes neither the values nor the lines of mistakes", () => {
  const comments = Array.from({ length: 500 }, () => "# left out");
  expect(requestOf(...comments, "count: 2").count).toBe(2);
  expect(errorOf(withLines(...comments, "count: x"))).toMatch(/^job\.yaml:504: /);
});
