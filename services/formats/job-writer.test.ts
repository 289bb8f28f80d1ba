import { expect, test } from "vitest";
import { readJobFile } from "./job-file.js";
import { formatJobFile } from "./job-writer.js";
import { requestFields } from "./request-fields.js";

const full = `
name: "no"
queue: root.lab
priority: -3
tags: [blue]
after: [prepare]
begin: 2999-01-31T14:30Z
requests:
  - { id: a, command: x, count: 20 }
  - { id: b, command: x, gang: g, retries: always, signal: USR1, health: { command: "test -e ok" } }
  - { id: c, command: x, upload: "sha256:${"2".repeat(64)}", outputs: ["*.csv"] }
  - { id: d, command: x, image: "ghcr.io/team/train:1.4", mounts: [/data, "/models:/m:ro"] }
  - id: "007"
    role: worker
    count: 20
    indexes: 7,13-14
    cpu: 0.001
    memory: 1100Mi
    gpu: 0.25
    resources: { licences: 2 }
    priority: 4
    tags: [db]
    pool: fast
    where: "ssd && zone=a"
    constraint: NOTIN,NODE,db
    maxPerNode: 1
    maxPerRack: 2
    prefer: { nodes: [n1], relax: rack }
    algorithm: soft
    execution: opportunistic
    command: [sh, -c, "echo 'a: b' # \\e[0m\\n\\n  two ", "", "null", "1e3"]
    cwd: /srv
    cwdOptional: true
    artifacts: [{ url: "https://example.org/a.tgz", sha256: "${"1".repeat(64)}" }]
    env: { A: "010", B: "true", C: "", D: "~", __proto__: x }
    secrets: { TOKEN: db }
    ports: [http]
    health: { port: http, path: /healthz, every: 1s500ms, timeout: 1s, failures: 5, startup: 2m }
    signal: { name: HUP, beforeLimit: 5m }
    onCutOff: run
    onNodeLost: fail
    retries: 2
    after: [c]
    afterAny: [b]
    afterEach: [a]
    maxRunning: 3
    timeLimit: 1h30m
    killGrace: 0
`;

test("a printed job reads back as the same, with every key that a request can have", () => {
  const job = readJobFile(full, "full");
  const printed = formatJobFile(job.settings, job.requests);
  expect(readJobFile(printed, "printed")).toEqual(job);
  expect(Object.keys(requestFields).filter((key) => !printed.includes(` ${key}:`))).toEqual([]);
});

test("what is at its default is left out", () => {
  const { settings, requests } = readJobFile("{queue: root.default, requests: [{id: a, command: [x]}]}", "plain");
  expect(formatJobFile(settings, requests)).toBe("requests:\n  - id: a\n    command:\n      - x\n");
});
