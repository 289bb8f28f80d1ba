import { execFileSync } from "node:child_process";
import { closeSync, existsSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { isRoot, runningNode, until } from "./node.fixture.js";

async function nodeOnSmallDisk(options = {}) {
  const disk = temporaryFolder();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=32m,nr_inodes=2000", "small", disk]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", disk]));
  const node = await runningNode({ dataFolder: join(disk, "node"), ...options });
  const problems = () =>
    node.committer.reports.flatMap((each) => (each.type === "HealthChanged" ? [each.problem] : []));
  return { node, disk, problems };
}

describe.runIf(isRoot)("on a disk that fills up", () => {
  it.each([
    ["cat /dev/zero >big; sleep 600", /filled its node's disk, with \d+ MiB/],
    ["cat /dev/zero >$TMPDIR/big", /filled its node's disk/],
    ["seq 3000 | xargs touch; sleep 600", /filled its node's disk, with \d+ files/],
  ])("only the container that runs `%s` fails", async (script, message) => {
    const { node } = await nodeOnSmallDisk();
    const cwd = temporaryFolder();
    const bystander = await node.committer.start("until test -e go; do sleep 0.05; done; echo done", { cwd });
    await node.committer.report("ProcessStarted", bystander);
    const filler = await node.committer.ended(await node.committer.start(script));
    expect(filler).toMatchObject({ reason: "FAILED", message: expect.stringMatching(message) });
    expect(await node.run("echo next")).toMatchObject({ reason: "COMPLETED", stdout: "next\n" });
    writeFileSync(join(cwd, "go"), "");
    expect(await node.committer.ended(bystander)).toMatchObject({ reason: "COMPLETED" });
    expect(await node.log(bystander)).toBe("done\n");
  });

  it("the agent restarts, takes no work and charges no job until there is room", async () => {
    const { node, disk, problems } = await nodeOnSmallDisk({ endContainersOnStop: false });
    const cwd = temporaryFolder();
    const victim = await node.committer.start("until test -e go; do sleep 0.05; done; echo x >$TMPDIR/x", { cwd });
    await node.committer.report("ProcessStarted", victim);
    const fill = (name: string) =>
      expect(() => writeFileSync(join(disk, name), Buffer.alloc(2 ** 25))).toThrow("ENOSPC");
    fill("first");
    await node.stop();
    await node.startAgain();
    fill("second");
    await until(() => problems().length > 0);
    writeFileSync(join(cwd, "go"), "");
    const message = "it failed while its node was out of disk space";
    expect(await node.committer.ended(victim)).toMatchObject({ reason: "NODE_LOST", message });

    const waiting = await node.committer.start("true", { env: [{ name: "LONG", value: "x".repeat(100_000) }] });
    await until(() => node.committer.last?.applied === 2);
    rmSync(join(disk, "first"));
    expect(await node.committer.ended(waiting)).toMatchObject({ reason: "COMPLETED" });
    await until(() => problems().length > 1 && existsSync(join(disk, "node/state/journal")));
    expect(problems()).toEqual(["the node is out of disk space", null]);
  });
});

it.runIf(isRoot)("sheds what it has no descriptors to start, and says so", async () => {
  const node = await runningNode();
  const limit = (soft: string) => execFileSync("prlimit", [`--pid=${process.pid}`, `--nofile=${soft}:`]);
  const before = /open files +(\d+)/.exec(
    execFileSync("cat", [`/proc/${process.pid}/limits`], { encoding: "utf8" }),
  )[1];
  limit("200");
  const descriptors = [];
  expect(() => {
    for (;;) descriptors.push(openSync("/dev/null", "r"));
  }).toThrow("EMFILE");
  const ended = await node.committer.ended(await node.committer.start("true")).finally(() => {
    for (const descriptor of descriptors) closeSync(descriptor);
    limit(before);
  });
  expect(ended).toMatchObject({ reason: "SHED", message: expect.stringContaining("out of file descriptors") });
  expect(await node.run("true")).toMatchObject({ reason: "COMPLETED" });
});
