import { expect, test } from "vitest";
import { readJobFile } from "../../formats/job-file.js";
import { requestFromFlags } from "./run-flags.js";

test("the flags say what the job file's keys say", () => {
  const sha256 = "ab".repeat(32);
  const { requests } = readJobFile(
    `requests:
      - {id: main, role: w, count: 3, cpu: 500m, memory: 2GB, gpu: 0.5, resources: {licences: 2}, tags: [a, b], where: ssd,
         constraint: "NOTIN,NODE,a", maxPerNode: 1, maxPerRack: 2, prefer: {nodes: [n1, n2], racks: [r1], relax: rack},
         algorithm: strict, command: [env], cwd: /data, env: {A: "x=1,2"}, secrets: {T: db}, ports: [rpc], retries: always,
         artifacts: [{url: "https://example.org/a.tgz?v=1", sha256: ${sha256}}], maxRunning: 2, timeLimit: 1h, killGrace: 1s}`,
    "job.yaml",
  );
  const flags = {
    ...{ role: "w", count: 3, cpu: "500m", memory: "2GB", gpu: "0.5", resource: ["licences=2"], tags: ["a, b"] },
    ...{ where: "ssd", constraint: "NOTIN,NODE,a", maxPerNode: 1, maxPerRack: 2, algorithm: "strict", cwd: "/data" },
    ...{ preferNodes: ["n1", "n2"], preferRacks: ["r1"], relax: "rack", env: ["A=x=1,2"], secret: ["T=db"] },
    ...{ ports: ["rpc"], retries: "always", maxRunning: 2, timeLimit: "1h", killGrace: "1s" },
    artifact: [`${sha256}=https://example.org/a.tgz?v=1`],
  };
  expect(requestFromFlags(["env"], { ...flags, detach: true })).toEqual(requests[0]);
});

test("it runs in the current folder where there is one, unless told otherwise", () => {
  expect(requestFromFlags(["ls"], {}).launch).toMatchObject({ cwd: process.cwd(), cwdOptional: true });
  expect(requestFromFlags(["ls"], { workFolder: true }).launch).toMatchObject({ cwd: null, cwdOptional: false });
});

test("the application's id and priority are not the request's", () => {
  expect(requestFromFlags(["ls"], { id: "mine", priority: 5 })).toMatchObject({ id: "main", priority: 0 });
});

test.each([
  [{ memory: "2" }, "--memory: "],
  [{ gpu: "1.5" }, "--gpu: "],
  [{ where: "ssd &&" }, "--where: "],
  [{ constraint: "NOTIN,HOST,a" }, "--constraint: "],
  [{ timeLimit: "0" }, "--time-limit: "],
  [{ env: ["A"] }, "--env: "],
  [{ secret: ["T=../x"] }, "--secret: "],
  [{ preferNodes: ["a b"] }, "--prefer-nodes: "],
  [{ relax: "never" }, "--relax "],
])("%j is refused by the flag's name", (flags, start) => {
  expect(() => requestFromFlags(["true"], flags)).toThrow(new RegExp(`^${start}`));
});
