import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { startDev } from "./dev.fixture.js";

const dev = await startDev();
afterAll(() => dev.stop());
const { heddle, json, write } = dev;
const small = "cpu: 10m, memory: 32Mi, cwd: .";
const ran = ({ containers }) => containers.map(({ request, index }) => `${request}${index}`);

test("a rerun does only what failed and what was skipped, and a job that needed the first follows it", async () => {
  write(
    "etl.yaml",
    `requests:
  - {id: prepare, ${small}, command: "true"}
  - {id: map, count: 5, after: prepare, ${small}, command: 'case $HEDDLE_INDEX in 1|3|4) test -e mended || exit 3;; esac'}
  - {id: check, count: 5, afterEach: map, ${small}, command: "true"}
  - {id: report, after: check, ${small}, command: "true"}
  - {id: clean, afterAny: report, ${small}, command: "true"}`,
  );
  const first = await heddle("submit etl.yaml --id etl --wait");
  expect(first).toMatchObject({ status: 3, stderr: expect.stringContaining("3 of 13 failed, and 4 skipped") });
  const skipped = await heddle("run --id publish --after etl -- true");
  expect(skipped).toMatchObject({ status: 1, stderr: expect.stringContaining("skipped, because etl failed") });

  write("mended", "");
  expect((await heddle("rerun etl --failed --id again")).stdout).toBe("again\n");
  await heddle("rerun publish --after again --id republish");
  expect(await heddle("wait again republish")).toMatchObject({ status: 0, stderr: "" });
  const again = await json("status again");
  expect(again.rerunOf).toBe("etl");
  expect(ran(again)).toEqual(["map1", "map3", "map4", "check1", "check3", "check4", "report0"]);
  expect((await heddle("wait again etl publish")).status).toBe(3);
  expect((await heddle("rerun again --failed")).stderr).toContain("none is left to run");
  expect((await heddle("run --after agian -- true")).stderr).toContain("did you mean again?");
});

test("chosen indexes run under the id of a job that has just ended, with progress on a terminal", async () => {
  write("sweep.yaml", `requests: [{id: p, count: 20, ${small}, command: "sleep 1"}]`);
  await heddle("submit sweep.yaml --id sweep --indexes 2 --wait");
  const main = join(import.meta.dirname, "../../dist/cli/main.js");
  const command = `${process.execPath} ${main} submit sweep.yaml --id sweep --indexes 7,13-14 --wait --data data`;
  const env = { PATH: process.env.PATH, TERM: "xterm" };
  const { status, stdout } = spawnSync("script", ["-qec", command, "/dev/null"], { cwd: dev.folder, env });
  expect([status, String(stdout)]).toEqual([0, expect.stringContaining("sweep: 3 completed")]);
  expect(ran(await json("status sweep"))).toEqual(["p7", "p13", "p14"]);
});

test("a schedule and a later start say when they run, after a crash too", async () => {
  write("yearly.yaml", `schedule: 0 2 1 7 *\ntimeZone: Europe/Berlin\nrequests: [{id: r, command: "true"}]`);
  await heddle("submit yearly.yaml --id yearly");
  await heddle("run -d --id later --begin 2999-01-01T00:00Z -- true");
  await dev.crashAndRestart();
  expect((await heddle("status yearly")).stdout).toMatch(/^yearly SCHEDULED.*next run is at \d+-07-01T00:00/s);
  expect((await json("why later")).reasons).toMatchObject([{ cause: "BEGIN_TIME", count: 1 }]);
});
