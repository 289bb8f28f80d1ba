import { randomUUID } from "node:crypto";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { launchOf, sized, startOrder } from "../../services/node/orders.fixture.js";
import { CgroupPool } from "../../services/node/runtime/confinement/cgroup-pool.js";
import { type CgroupPath, openCgroups } from "../../services/node/runtime/confinement/cgroups.js";
import { ProcessDriver } from "../../services/node/runtime/process/process-driver.js";
import { openAccounts } from "../../services/node/runtime/setup/accounts.js";
import { Shim } from "../../services/node/runtime/shim/shim.js";
import { mayUseCgroups, runningNode, until } from "./node.fixture.js";

const newCgroups = () => openCgroups(`heddle-test-${randomUUID()}`);

/** Starts one container with only a driver and a shim around it. */
async function startSandbox(cgroups: CgroupPath | null, script: string, size = sized(1)) {
  const workFolder = temporaryFolder();
  const account = await (await openAccounts("self", workFolder))({ user: "alice", userNumber: 0 });
  const driver = new ProcessDriver(cgroups && new CgroupPool(cgroups));
  const order = startOrder(1, { launch: launchOf(script), size });
  const prepared = await driver.prepare({
    order,
    account,
    variables: new Map(),
    workFolder,
    temporaryFolder: workFolder,
  });
  const shim = new Shim(workFolder, account);
  const status = new Map<string, number>();
  shim.listen({ onStatus: (line) => status.set(line.split(" ")[0], Number(line.split(" ")[1])), onExit() {} });
  const files = { runFile: join(workFolder, "run"), log: join(workFolder, "log") };
  const sandbox = prepared.start({ identity: shim.identity, run: (what) => shim.run(what, files) }, "GUARANTEED");
  onTestFinished(async () => {
    await until(() => !sandbox.signal("SIGKILL", null));
    shim.kill();
    sandbox.remove();
    driver.close();
  });
  const main = { pid: await until(() => status.get("started")), exited: false };
  const adopt = () => driver.adopt(order, { shim: shim.identity, ports: [], sandbox: prepared.record });
  return { sandbox, main, workFolder, adopt, exitCode: () => until(() => status.get("exited")) };
}

describe.each([
  ["with cgroups", true],
  ["without cgroups", false],
])("%s", (_, cgroups) => {
  const test = it.runIf(!cgroups || mayUseCgroups());
  const node = () => runningNode({ cgroups: cgroups ? "required" : "off" });

  test("a paused container stands still until it is resumed or killed, by any agent", async () => {
    const counting = "while :; do echo >>count; sleep 0.01; done";
    const { sandbox, main, workFolder, adopt, exitCode } = await startSandbox(
      cgroups ? newCgroups() : null,
      `trap '' TERM; setsid sh -c '${counting}' & wait`,
    );
    const count = () => statSync(join(workFolder, "count"), { throwIfNoEntry: false })?.size ?? 0;
    await until(count);
    sandbox.pause(main);
    sandbox.signal("SIGTERM", main);
    await sleep(200);
    const paused = count();
    await sleep(300);
    expect(count()).toBe(paused);

    adopt().resume(main);
    await until(() => count() > paused);
    sandbox.pause(main);
    adopt().signal("SIGKILL", main);
    expect(await exitCode()).toBe(137);
  });

  test("a stop reaches a process that is suspended", async () => {
    const { committer, firstLine } = await node();
    const announce = "(until grep -q ') T' /proc/$$/stat; do sleep 0.01; done; echo up) &";
    const container = await committer.start(`trap 'exit 5' TERM; ${announce} kill -STOP $$`, { killGraceMs: 600_000 });
    await firstLine(container);
    await committer.stop(container);
    expect(await committer.ended(container)).toMatchObject({ reason: "KILLED", exitCode: 5 });
  });

  test("a size of 0 is a small limit", async () => {
    const size = sized(0, { memoryMiB: 0 });
    const { run } = await node();
    expect((await run(["true"], {}, { size })).reason).toBe("COMPLETED");
    expect((await run("dd if=/dev/zero bs=100M count=1 | sleep 600", {}, { size })).reason).toBe("OUT_OF_MEMORY");
  });

  test("pages of a mapped file are not the container's memory", async () => {
    const script = `
import mmap, os, time
shared = b"x" * (20 << 20)
for _ in range(3):
    if os.fork() == 0:
        time.sleep(600)
with open("dataset", "w+b") as file:
    file.truncate(80 << 20)
    mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
sum(mapped[::4096])
time.sleep(0.7)`;
    const { run } = await node();
    const ended = await run(["/usr/bin/python3", "-c", script], {}, { size: sized(1, { memoryMiB: 70 }) });
    expect(ended).toMatchObject({ reason: "COMPLETED", stderr: "" });
  });
});

it.runIf(mayUseCgroups())("a container is not blamed for a limit above its own", async () => {
  const parent = newCgroups();
  writeFileSync(join(parent.memory, parent.version === 1 ? "memory.limit_in_bytes" : "memory.max"), `${20 << 20}`);
  const { sandbox, exitCode } = await startSandbox(parent, "exec dd if=/dev/zero of=/dev/null bs=100M count=1");
  expect(await exitCode()).toBe(137);
  expect([sandbox.exceededMemory(), sandbox.killedByMemoryShortage()]).toEqual([false, true]);
});
