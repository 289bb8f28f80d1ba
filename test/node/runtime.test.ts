import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { StartOrder } from "../../services/core/messages.generated.js";
import type { AssignedContainer, ProcessUpdate } from "../../services/node/agent/inputs-and-effects.js";
import { openDataFolder } from "../../services/node/data-folder.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { LogStore } from "../../services/node/logs/log-store.js";
import { processStatus, readIfThere } from "../../services/node/machine/processes.js";
import { launchOf, sized, startOrder } from "../../services/node/orders.fixture.js";
import { CgroupPool } from "../../services/node/runtime/confinement/cgroup-pool.js";
import { openCgroups } from "../../services/node/runtime/confinement/cgroups.js";
import type { Driver } from "../../services/node/runtime/driver.js";
import { Namespaces } from "../../services/node/runtime/isolation/namespaces.js";
import { ProcessDriver } from "../../services/node/runtime/process/process-driver.js";
import { Runtime } from "../../services/node/runtime/runtime.js";
import { openAccounts } from "../../services/node/runtime/setup/accounts.js";
import { Artifacts } from "../../services/node/runtime/setup/artifacts.js";
import { Provisioner } from "../../services/node/runtime/setup/provisioner.js";
import { isRoot, mayIsolate, mayUseCgroups, until, variables } from "./node.fixture.js";

/** A runtime with no agent above it. Each `open` is that of the next agent on the same data folder. */
function runtimeFixture(driver: Driver) {
  const folder = openDataFolder(join(temporaryFolder(), "node"));
  const secretsFolder = temporaryFolder({ "alice/db": "s3cret" });
  const logs = new LogStore(folder.logs, { streamBytes: 2 ** 20, totalBytes: 2 ** 30, retentionMs: 600_000 });
  const updates: ProcessUpdate[] = [];
  const assigned: AssignedContainer[] = [];
  let runtime: Runtime;
  onTestFinished(async () => {
    await until(() => runtime.stopAll(0) === 0);
    runtime.close();
  });

  const spawn = (command: string, launch = {}, more: Partial<StartOrder> = {}) => {
    const order = startOrder(assigned.length + 1, { launch: launchOf(command, launch), ...more });
    const container = { order, gpus: [], execution: order.execution };
    assigned.push(container);
    runtime.spawn(container);
    return order.container;
  };
  return {
    folder,
    spawn,
    runtime: () => runtime,
    async open(runAs = isRoot ? "nobody" : "self") {
      runtime?.close();
      const provisioner = new Provisioner({
        ...{ node: "n1", devices: [], workFolders: folder.work, secretsFolder },
        accountOf: await openAccounts(runAs, folder.work),
        artifacts: new Artifacts(folder.artifacts, 0),
        masterVariables: async () => [],
      });
      const onUpdate = (update: ProcessUpdate) => {
        updates.push(update);
        if (update.type === "ended") setImmediate(() => runtime.forget(update.container));
      };
      const onError = (error: unknown) => expect.unreachable(`${error}`);
      const keeper = { keep: (_order, _log, ending) => ending };
      const shortages = { admit: async () => {}, judge: async (_, ending) => ending };
      runtime = new Runtime({ folder, provisioner, driver, logs, keeper, shortages, onUpdate, onError }, () => true);
      for (const container of assigned) runtime.adopt(container);
    },
    /** Starts a container that runs `script` and then waits, and gives what the script printed. */
    async start(script: string, launch = {}, more: Partial<StartOrder> = {}) {
      const container = spawn(`${script}; echo END; exec sleep 600`, launch, more);
      const log = join(logs.ownerFolder("app", "alice"), `${container}.stdout`);
      const [, stdout = ""] = await until(() => /^(.*)END\n$/s.exec(readIfThere(log)));
      await until(() => updates.some((update) => update.container === container));
      return { container, stdout };
    },
    async enter(container: number, command: string | string[], input = "") {
      const entered = await runtime.enter(container, launchOf(command).command);
      entered.stdin.end(input);
      const [stdout, stderr] = await Promise.all([text(entered.stdout), text(entered.stderr)]);
      return { stdout, stderr, exitCode: await entered.exitCode };
    },
    ended: (container: number) =>
      until(() => updates.find((update) => update.type === "ended" && update.container === container)),
  };
}

describe.each([
  ["with cgroups", true, false],
  ["without cgroups", false, false],
  ["in namespaces, with cgroups", true, true],
  ["in namespaces, without cgroups", false, true],
])("entering a container %s", (_, cgroups, isolated) => {
  const test = it.runIf((!cgroups || mayUseCgroups()) && (!isolated || mayIsolate));
  const opened = async () => {
    const namespaces = isolated ? await Namespaces.open({ privatePaths: [] }) : null;
    const node = runtimeFixture(
      new ProcessDriver(cgroups ? new CgroupPool(openCgroups(`heddle-test-${randomUUID()}`)) : null, namespaces),
    );
    await node.open();
    return node;
  };

  test("gives the account, folder, cgroups and variables of its main process, after adoption too", async () => {
    const node = await opened();
    const describeSelf =
      "id; pwd; readlink /proc/self/ns/pid /proc/self/ns/ipc /proc/self/ns/mnt; cat /proc/self/cgroup; printf '\\0'; env -0";
    const env = [{ name: "MODE", value: "it's $(id)\n" }];
    const launch = { env, secrets: [{ name: "TOKEN", secret: "db" }], ports: ["web"] };
    const { container, stdout } = await node.start(describeSelf, launch, { gang: { rank: 0, hosts: "a", port: 1 } });
    expect(variables(stdout)).toMatchObject({ MODE: "it's $(id)\n", TOKEN: "s3cret" });
    if (isRoot) expect(stdout).toContain("(nobody)");
    if (cgroups) expect(stdout).toContain("heddle-test-");

    expect(variables((await node.enter(container, describeSelf)).stdout)).toEqual(variables(stdout));
    await node.open();
    expect(variables((await node.enter(container, describeSelf)).stdout)).toEqual(variables(stdout));
  });

  test("connects the command's streams, and its exit does not end the container", async () => {
    const node = await opened();
    const { container } = await node.start("echo mine >file");
    expect(await node.enter(container, "cat file -; echo oops >&2; exit 3", "typed")).toEqual({
      stdout: "mine\ntyped",
      stderr: "oops\n",
      exitCode: 3,
    });
    expect(await node.enter(container, ["no-such-program"])).toMatchObject({
      stderr: "heddle: command not found: no-such-program\n",
      exitCode: 127,
    });
    const sleeping = await node.runtime().enter(container, ["sh", "-c", "echo up; exec sleep 600"]);
    await once(sleeping.stdout, "data");
    sleeping.signal("SIGINT");
    expect(await sleeping.exitCode).toBe(130);
    expect((await node.enter(container, ["true"])).exitCode).toBe(0);
  });

  test("counts the command's memory as the container's", async () => {
    const node = await opened();
    const { container } = await node.start("true", {}, { size: sized(1, { memoryMiB: 32 }) });
    // dd fills its one block of 100 MiB, and then waits for a reader.
    await node.enter(container, "dd if=/dev/zero bs=100M count=1 | sleep 600");
    expect(await node.ended(container)).toMatchObject({ reason: "OUT_OF_MEMORY" });
  });

  test("ends the command and its children with the container, which then cannot be entered", async () => {
    const node = await opened();
    const { container } = await node.start("true");
    const entered = await node.runtime().enter(container, ["sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"]);
    const [child] = await once(entered.stdout, "data");
    node.runtime().stop(container, 50);
    await node.ended(container);
    if (!isolated) expect(processStatus(Number(`${child}`))).toBeNull();
    expect(await entered.exitCode).toBe(137);
    await expect(node.enter(container, ["true"])).rejects.toThrow("is not running on this node");
  });
});

it.runIf(isRoot)("does not enter an adopted container as another account than its own", async () => {
  const node = runtimeFixture(new ProcessDriver(null));
  await node.open("nobody");
  const { container } = await node.start("true");
  await node.open("self");
  await expect(node.enter(container, ["id"])).rejects.toThrow("does not run as root");
});

it("does not start a container that is stopped while its driver prepares it", async () => {
  const prepared = { record: { cgroup: null, mark: "" }, start: vi.fn(), remove: vi.fn() };
  const prepare = vi.fn<Driver["prepare"]>((_, abort) => once(abort, "abort").then(() => prepared));
  const driverDouble: Driver = { prepare, adopt: vi.fn(), prune() {}, close() {} };
  const node = runtimeFixture(driverDouble);
  await node.open();
  const container = node.spawn("true");
  await until(() => prepare.mock.calls.length > 0);
  await expect(node.enter(container, ["true"])).rejects.toThrow("is not running");
  node.runtime().stop(container, 0);
  await until(() => prepared.remove.mock.calls.length > 0);
  expect(prepared.start).not.toHaveBeenCalled();
});

it("writes and adopts run files as release 0.1.0 did", async () => {
  const node = runtimeFixture(new ProcessDriver(null));
  await node.open();
  const { container } = await node.start("true");
  const runFile = join(node.folder.runs, `${container}`);
  const [header = "", started] = readFileSync(runFile, "utf8").split("\n");
  expect(JSON.parse(header)).toEqual({
    ...{ version: 1, keeper: { pid: expect.any(Number), birth: expect.any(String) } },
    ...{ cgroup: null, mark: expect.any(String), ports: [] },
  });
  expect(started).toMatch(/^started \d+$/);
  node.runtime().stop(container, 0);
  await until(() => readIfThere(runFile) === "");

  const stored = '{"version":1,"keeper":{"pid":4194305,"birth":"boot 17"},"cgroup":null,"mark":"m","ports":[]}';
  const next = node.spawn("true");
  node.runtime().close();
  writeFileSync(join(node.folder.runs, `${next}`), `${stored}\nstarted 4194306\nexited 7\ndrained\n`);
  await node.open();
  expect(await node.ended(next)).toMatchObject({ reason: "FAILED", exitCode: 7 });
});
