import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { codecs } from "../../services/platform/codec/codecs.js";
import { openStore } from "../../services/platform/store/open.js";

const folder = mkdtempSync(join(tmpdir(), "heddle-simulate-"));
afterAll(() => rmSync(folder, { recursive: true }));

function simulate(text, ...flags) {
  const path = join(folder, "scenario.yaml");
  writeFileSync(path, text);
  return spawnSync(process.execPath, ["dist/cli/main.js", "simulate", path, ...flags], { encoding: "utf8" });
}

const withStep = (...steps) =>
  `nodes: [{name: n, count: 2, cpu: 1, memory: 1Gi}]\nsteps:\n${steps.map((step) => `  - ${step}\n`).join("")}`;
const oneJob = "{at: 0s, submit: {name: a, requests: [{id: r, duration: 1m, where: node=n2}]}}";

test("the manual's example prints what the manual says", () => {
  const [, scenario, output] = /```yaml\n(.*?)```\s*```\n\$ heddle simulate \S+\n(.*?)```/s.exec(
    readFileSync("docs/simulation.md", "utf8"),
  );
  expect(simulate(scenario)).toMatchObject({ status: 0, stdout: output, stderr: "" });
});

test("the JSON has each container's history, and is the same each time", () => {
  const { stdout } = simulate(withStep(oneJob), "--json", "--allocators", "3");
  expect(JSON.parse(stdout)).toMatchObject({
    containers: [
      {
        id: "1",
        application: "a",
        request: "r",
        role: "r",
        node: "n2",
        execution: "guaranteed",
        grantedAt: 0.006,
        startedAt: 0.01,
        endedAt: 60.01,
        endReason: "COMPLETED",
      },
    ],
    pending: [],
    rejected: [],
    placements: { accepted: 1, refused: 0 },
  });
  expect(simulate(withStep(oneJob), "--json", "--allocators", "3").stdout).toBe(stdout);
});

test("a refused step is an error with its line, and a late one only a warning", () => {
  const refused = simulate(
    withStep(
      "{at: 0s, submit: {name: a, queue: absent, requests: [{id: r}]}}",
      "{at: 0s, submit: {name: b, requests: [{id: r, algorithm: clever}]}}",
    ),
  );
  expect(refused.status).toBe(2);
  expect(refused.stderr).toMatch(/scenario\.yaml:3: .*absent.*default.*\n.*scenario\.yaml:4: .*clever/);
  const late = simulate(withStep(oneJob, "{at: 2m, ask: {application: a, requests: [{id: s}]}}"));
  expect(late.status).toBe(0);
  expect(late.stderr).toContain("scenario.yaml:4: this step changed nothing");
});

test("the log goes to a new store, and never over another", async () => {
  const url = `sqlite:${join(folder, "run.db")}`;
  expect(simulate(withStep(oneJob), "--store", url).status).toBe(0);
  expect(simulate(withStep(oneJob), "--store", url)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("already holds a log"),
  });
  const store = await openStore(url);
  const [head, schemas] = [await store.head(), await store.schemas()];
  await store.close();
  expect(codecs.Batch.decode(head.bytes).events.at(-1)).toMatchObject({
    type: "ApplicationFinished",
    outcome: "SUCCEEDED",
  });
  expect([...schemas.keys()]).toEqual([codecs.Batch.fingerprint]);
});

test("an algorithm loads from beside the scenario, and is known by time 0", () => {
  writeFileSync(
    join(folder, "last.mjs"),
    `export default { name: "last", *place([request], cluster) { yield { type: "placed", request, node: [...cluster.nodes()].at(-1) }; } };`,
  );
  const scenario = withStep("{at: 0s, submit: {name: a, requests: [{id: r, algorithm: last}]}}");
  const { stdout } = simulate(`algorithms: [last.mjs]\nlatency: 1s\n${scenario}`, "--json");
  expect(JSON.parse(stdout).containers).toMatchObject([{ node: "n2", grantedAt: 3 }]);
});
