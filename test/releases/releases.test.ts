import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, test } from "vitest";
import { codecs } from "../../services/platform/codec/codecs.js";
import { startDev, until } from "../cli/dev.fixture.js";
import { releases } from "./build.mjs";
import { ask } from "./questions.mjs";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

// Today's answers and messages may have more fields than a release's, which is what `toMatchObject` allows.
describe.each(releases)("what release %s wrote", (commit) => {
  const archive = fileURLToPath(new URL(`${commit}.tar.gz`, import.meta.url));
  const folder = mkdtempSync(join(tmpdir(), "heddle-release-"));
  execFileSync("tar", ["-xzf", archive, "-C", folder]);
  const kept = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  describe.each(Object.entries(kept("answers.json")))("%s", (log, answers) => {
    test.each(Object.entries(answers))("gives the same answer to %s", async (question, answer) => {
      expect(await ask(main, question, `sqlite:${join(folder, log)}`, folder)).toMatchObject(answer);
    });
  });

  test("its calls are read as they were meant", () => {
    const calls = kept("calls.json");
    expect(calls.map(({ name, hex }) => codecs[name].decode(Buffer.from(hex, "hex")))).toMatchObject(
      calls.map(({ value }) => value),
    );
  });

  test("a cluster goes on from its store, history file and node folders", async () => {
    const dev = await startDev("--cpu", "4", "--memory", "4Gi", "--data", join(folder, "dev"));
    try {
      const nodeEvents = await dev.json("history --type NodeJoined,NodeLost");
      // An agent that could not use its journal would join afresh.
      expect(nodeEvents.events.map(({ event }) => event.type)).toEqual(["NodeJoined", "NodeJoined"]);
      expect((await dev.heddle("logs greet --index 1")).stdout).toContain("hello from 1");
      await until(async () => (await dev.heddle("status service")).stdout.includes("RUNNING"));
      expect(await dev.heddle("run --count 2 -- printenv HEDDLE_NODE")).toMatchObject({
        status: 0,
        stdout: expect.not.stringContaining("node2"),
      });
    } finally {
      await dev.stop();
    }
  });
});
