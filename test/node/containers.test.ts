import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { decodeJwt } from "jose";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { processStatus } from "../../services/node/machine/processes.js";
import { startNode } from "../../services/node/node.js";
import { sized } from "../../services/node/orders.fixture.js";
import { isRoot, mayIsolate, mayUseCgroups, runningNode, until, variables } from "./node.fixture.js";

describe("a container", () => {
  it("gives its status and both streams, byte for byte", async () => {
    const node = await runningNode();
    expect(await node.run(String.raw`printf '\0a\né'; echo one >&2; echo two >/dev/stderr; exit 3`)).toMatchObject({
      reason: "FAILED",
      exitCode: 3,
      stdout: "\0a\né",
      stderr: "one\ntwo\n",
    });
    expect(await node.run(["true"])).toMatchObject({ reason: "COMPLETED", exitCode: 0, stdout: "", stderr: "" });
    expect(await node.run("kill -INT $$")).toMatchObject({ reason: "FAILED", exitCode: 130 });
    expect(await node.run("yes | head -1")).toMatchObject({ stdout: "y\n", stderr: "" });
  });

  it("gets its arguments and variables as they are, and none of the agent's own", async () => {
    vi.stubEnv("HEDDLE_KAFKA_PASSWORD", "hush");
    onTestFinished(() => void vi.unstubAllEnvs());
    const node = await runningNode({
      capacity: sized(8, { gpuMilli: 2000 }),
      devices: [4, 6].map((minor) => ({ uuid: `GPU-${minor}`, minor })),
    });
    const odd = 'it\'s $(id) `id` \\ "é"\n*';
    expect((await node.run(["printf", "%s|", odd, ""])).stdout).toBe(`${odd}||`);

    const env = [
      "MODE",
      "UID",
      "IFS",
      "log",
      "message",
      "shim_wrapper",
      "second_half",
      "SHELL",
      "shim_0",
      "a.b",
      "-'\\$#",
      "LC_ALL",
      "PWD",
    ].map((name) => ({ name, value: odd }));
    const gang = { rank: 1, hosts: "a,b", port: 29500 };
    const order = { index: 2, count: 5, run: 3, gang, gpus: [1], size: sized(1, { gpuMilli: 500 }) };
    const { stdout, container } = await node.run(["env", "-0"], { env, ports: ["rpc", "web-ui"] }, order);
    const { ports } = await node.committer.report("ProcessStarted", container);
    const found = variables(stdout);
    expect(found).toMatchObject({
      ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
      ...{ HEDDLE_APPLICATION: "app", HEDDLE_REQUEST: "work", HEDDLE_ROLE: "worker", HEDDLE_NODE: "n1" },
      ...{ HEDDLE_CONTAINER: `${container}`, HEDDLE_INDEX: "2", HEDDLE_COUNT: "5", HEDDLE_ATTEMPT: "3" },
      ...{ HEDDLE_GANG_RANK: "1", HEDDLE_GANG_HOSTS: "a,b", HEDDLE_GANG_PORT: "29500", CUDA_VISIBLE_DEVICES: "GPU-6" },
      ...{ HEDDLE_GANG_SIZE: "2", HEDDLE_CPU: "1", HEDDLE_MEMORY_MIB: "256", OMP_NUM_THREADS: "1" },
      ...{ HEDDLE_PORT_RPC: `${ports[0]?.port}`, HEDDLE_PORT_WEB_UI: `${ports[1]?.port}` },
      HEDDLE_MASTER_URL: node.url(),
    });
    expect(ports[0]?.port).not.toBe(ports[1]?.port);
    expect(stdout).not.toContain("hush");
    expect(decodeJwt(found.HEDDLE_MASTER_TOKEN)).toMatchObject({ sub: "alice", application: "app" });
    const next = variables((await node.run(["env", "-0"])).stdout);
    expect([next.MODE, next.CUDA_VISIBLE_DEVICES]).toEqual([undefined, ""]);
  });

  it("runs a program with = in its path, whatever its variables are called", async () => {
    const cwd = temporaryFolder({ "lr=0.1/train": "#!/bin/sh\ngrep -z app.mode /proc/$$/environ; exit 7\n" });
    const env = [{ name: "app.mode", value: "" }];
    expect(await (await runningNode()).run(["./lr=0.1/train"], { cwd, env })).toMatchObject({
      exitCode: 7,
      stdout: "app.mode=\0",
    });
  });

  it("has a temporary folder that goes with it, unless it names another", async () => {
    const { run } = await runningNode();
    const file = (await run(["mktemp"], { cwd: "/" })).stdout.trim();
    expect(file).toMatch(/^\//);
    await until(() => !existsSync(file));
    const env = ["TMPDIR", "OMP_NUM_THREADS"].map((name) => ({ name, value: "5" }));
    expect((await run("echo $TMPDIR $OMP_NUM_THREADS", { env })).stdout).toBe("5 5\n");
  });

  it("finds its gang's hosts in a file, even if they are too many for a variable", async () => {
    const node = await runningNode({ runAs: mayIsolate ? undefined : "self" });
    const hosts = Array.from({ length: 4096 }, (_, rank) => `ip-10-0-${rank}.eu-central-1.compute.internal`);
    const script = 'stat -c %a "$HEDDLE_GANG_HOSTS_FILE"; cat "$HEDDLE_GANG_HOSTS_FILE"; printenv HEDDLE_GANG_HOSTS';
    const member = (hosts: string) => node.run(script, {}, { gang: { rank: 0, hosts, port: 29500 } });
    expect((await member("a,b")).stdout).toBe("400\na\nb\na,b\n");
    expect((await member(hosts.join())).stdout).toBe(`400\n${hosts.join("\n")}\n`);
    await until(() => readdirSync(join(node.dataFolder, "work")).length === 0);
  });

  it("is told plainly when its command or folder does not exist", async () => {
    const node = await runningNode();
    const folder = temporaryFolder();
    writeFileSync(join(folder, "notes"), "");
    expect(await node.run(["no-such-program"])).toMatchObject({
      exitCode: 127,
      message: "command not found: no-such-program",
      stderr: "heddle: command not found: no-such-program\n",
    });
    expect(await node.run(["./notes"], { cwd: folder })).toMatchObject({
      exitCode: 126,
      message: "./notes is not an executable file",
    });
    expect(await node.run(["pwd"], { cwd: `${folder}/gone` })).toMatchObject({
      exitCode: 127,
      message: expect.stringContaining(`${folder}/gone does not exist`),
    });
    expect((await node.run(["pwd"], { cwd: folder, cwdOptional: true })).stdout).toBe(`${folder}\n`);
    const fallback = await node.run(["pwd"], { cwd: `${folder}/gone`, cwdOptional: true });
    expect(fallback.stdout).toContain(join(node.dataFolder, "work"));
  });

  it("has a process group and an empty work folder of its own, and leaves nothing behind", async () => {
    const node = await runningNode();
    const script = "ls -A; mkdir -p a/b; chmod 500 a; echo $$ $(cut -d' ' -f5 /proc/$$/stat)";
    const [pid, group] = (await node.run(script)).stdout.trim().split(" ");
    expect(group).toBe(pid);
    await until(() => ["work", "runs"].every((name) => readdirSync(join(node.dataFolder, name)).length === 0));
  });

  it("reads its user's secrets and nobody else's", async () => {
    const secretsFolder = temporaryFolder();
    for (const user of ["alice", "bob"]) mkdirSync(join(secretsFolder, user));
    writeFileSync(join(secretsFolder, "alice/db"), "\ufeffs3cret\r\n");
    writeFileSync(join(secretsFolder, "bob/mail"), "other");
    const node = await runningNode({ secretsFolder });
    const using = (secret: string) => node.run('echo "[$TOKEN]"', { secrets: [{ name: "TOKEN", secret }] });
    expect((await using("db")).stdout).toBe("[s3cret]\n");
    for (const name of ["mail", "../bob/mail"]) {
      expect(await using(name)).toMatchObject({
        reason: "FAILED",
        message: expect.stringContaining("no secret named"),
      });
    }
    expect(readFileSync(join(node.dataFolder, "state/journal"), "utf8")).not.toContain("s3cret");
  });

  it.runIf(isRoot && mayIsolate)("runs as a named account under root, out of reach of the agent's files", async () => {
    const node = await runningNode({ runAs: "nobody" });
    const script = `id -un; touch mine && echo "$MODE" >/dev/stdout; cat ${node.dataFolder}/state/journal`;
    expect(await node.run(script, { env: [{ name: "MODE", value: "it's" }] })).toMatchObject({
      stdout: "nobody\nit's\n",
      stderr: expect.stringContaining("No such file"),
    });
    expect(await node.run(["no-such-program"])).toMatchObject({ exitCode: 127 });
    expect(variables((await node.run(["env", "-0"])).stdout)).not.toHaveProperty("SHELL");
  });

  it.runIf(isRoot)("runs as its submitter if told to, but never as a system account", async () => {
    const node = await runningNode({ runAs: "submitter" });
    expect((await node.run(["id", "-un"], {}, { user: "nobody" })).exitCode).toBe(0);
    expect((await node.run(["true"], {}, { user: "root" })).message).toContain("system account");
    expect((await node.run(["true"], {}, { user: "no-such-person" })).message).toContain("no account named");
  });
});

describe.each(["required", "off"] as const)("with cgroups %s", (cgroups) => {
  const test = it.runIf(cgroups === "off" || mayUseCgroups());

  test("a container that passes its memory ends as OUT_OF_MEMORY, and one that does not, does not", async () => {
    const node = await runningNode({ cgroups });
    const holding = (mebibytes: number, ms: number) =>
      `"${process.execPath}" -e 'const b = Buffer.alloc(${mebibytes} << 20, 1); setTimeout(() => b.length, ${ms})'; true`;
    const size = sized(1, { memoryMiB: 128 });
    expect(await node.run(holding(300, 60_000), {}, { size })).toMatchObject({
      reason: "OUT_OF_MEMORY",
      message: "it used more than its 128 MiB of memory",
    });
    expect((await node.run(holding(20, 450), {}, { size })).reason).toBe("COMPLETED");
    expect((await node.run("kill -KILL $$", {}, { size })).reason).toBe("FAILED");
  });

  test("children end with the main process, even those that left its session", async () => {
    const node = await runningNode({ cgroups });
    const escaping = "setsid sh -c 'echo $$ >pid; exec sleep 600' >/dev/null 2>&1 &";
    const { stdout } = await node.run(`sleep 600 & echo $!; ${escaping} until test -s pid; do :; done; cat pid`);
    expect(stdout.trim().split("\n").map(Number).map(processStatus)).toEqual([null, null]);
  });

  test("a stop gives every process its grace, and kills what ignores it", async () => {
    const node = await runningNode({ cgroups });
    const child = `trap "sleep 0.2; echo saved; exit" TERM; echo up; while :; do sleep 0.05; done`;
    const polite = await node.committer.start(`sh -c '${child}' & wait`, { killGraceMs: 600_000 });
    const deaf = await node.committer.start("trap '' TERM; echo up; sleep 600", { killGraceMs: 100 });
    for (const container of [polite, deaf]) await node.firstLine(container).then(() => node.committer.stop(container));
    expect(await node.committer.ended(polite)).toMatchObject({ reason: "KILLED", exitCode: 143 });
    expect(await node.log(polite)).toBe("up\nsaved\n");
    expect(await node.committer.ended(deaf)).toMatchObject({ reason: "KILLED", exitCode: 137 });
  });

  test("a paused container is not taken for ended", async () => {
    const node = await runningNode({ cgroups });
    const script = `(until grep -q ') T' /proc/$$/stat; do :; done; sleep 0.1; kill -CONT $$) & kill -STOP $$; echo on`;
    expect(await node.run(script)).toMatchObject({ reason: "COMPLETED", stdout: "on\n" });
  });

  test("a container whose shim is killed is ended, not left running", async () => {
    const node = await runningNode({ cgroups });
    const container = await node.committer.start("echo $$ $PPID; exec sleep 600");
    const [pid = 0, shim = 0] = (await node.firstLine(container)).split(" ").map(Number);
    process.kill(shim, "SIGKILL");
    expect((await node.committer.ended(container)).reason).toBe("NODE_LOST");
    expect(processStatus(pid)).toBeNull();
    expect((await node.run(["true"])).reason).toBe("COMPLETED");
  });

  test("the next agent adopts what runs, and reports what ended meanwhile", async () => {
    const node = await runningNode({ cgroups, endContainersOnStop: false });
    const cwd = temporaryFolder();
    const waiting = (file: string, status: number) =>
      node.committer.start(`echo $$; until test -e ${file}; do sleep 0.02; done; echo done; exit ${status}`, { cwd });
    const [early, late, stopped] = [await waiting("a", 4), await waiting("b", 5), await waiting("never", 0)];
    const pid = Number(await node.firstLine(early));
    await Promise.all([late, stopped].map(node.firstLine));
    const url = node.url();
    await node.stop();
    writeFileSync(join(cwd, "a"), "");
    await until(() => processStatus(pid) === null);
    await node.committer.stop(stopped);

    await node.startAgain();
    expect(node.url()).toBe(url);
    expect(await node.committer.ended(early)).toMatchObject({ reason: "FAILED", exitCode: 4 });
    expect(await node.log(early)).toBe(`${pid}\ndone\n`);
    expect(await node.committer.ended(stopped)).toMatchObject({ reason: "KILLED", exitCode: 143 });
    writeFileSync(join(cwd, "b"), "");
    expect(await node.committer.ended(late)).toMatchObject({ reason: "FAILED", exitCode: 5 });
  });
});

describe("an agent", () => {
  it.runIf(mayUseCgroups())("puts CPU limits on a container, and lowers its weight when it is demoted", async () => {
    const node = await runningNode({ cgroups: "required" });
    const container = await node.committer.start("echo up; sleep 600", {}, { size: sized(0.5) });
    await node.firstLine(container);
    const { cgroup } = JSON.parse(
      readFileSync(join(node.dataFolder, `runs/${container}`), "utf8").split("\n")[0] ?? "",
    );
    const [quota, weight, members] =
      cgroup.version === 1 ? ["cpu.cfs_quota_us", "cpu.shares", "tasks"] : ["cpu.max", "cpu.weight", "cgroup.procs"];
    const read = (file: string) => Number.parseInt(readFileSync(join(cgroup.cpu, file), "utf8"), 10);
    expect(read(quota)).toBe(50_000);
    expect(read(members)).toBeGreaterThan(0);
    expect(read(weight)).toBeGreaterThan(2);
    await node.committer.order({ type: "ExecutionOrder", number: 0, container, execution: "OPPORTUNISTIC", gpus: [] });
    await until(() => read(weight) <= 2);
    await node.stop();
    expect(existsSync(join(cgroup.cpu, ".."))).toBe(false);
  });

  it.runIf(mayUseCgroups())(
    "holds each container to its own limit and counts its own use, whatever ran before",
    async () => {
      const node = await runningNode({ cgroups: "required" });
      const size = sized(1, { memoryMiB: 64 });
      const run = async (script: string) => {
        const ended = await node.run(script, {}, { size });
        await until(() => readdirSync(join(node.dataFolder, "runs")).length === 0);
        return ended;
      };
      const hold = (mebibytes: number) => `dd if=/dev/zero of=/dev/null bs=${mebibytes}M count=`;
      const busy = await run(`${hold(50)}100`);
      const idle = await run("true");
      expect(busy.peakMemoryMiB).toBeGreaterThan(45);
      expect(idle.peakMemoryMiB).toBeLessThan(10);
      expect(idle.cpuSeconds).toBeLessThan(busy.cpuSeconds / 4);

      expect((await run(`${hold(100)}1`)).reason).toBe("OUT_OF_MEMORY");
      expect((await run("exit 1")).reason).toBe("FAILED");

      const left = `/dev/shm/heddle-test-${process.pid}`;
      onTestFinished(() => rmSync(left, { force: true }));
      await run(`head -c 40M /dev/zero >${left}`);
      expect((await run(`${hold(50)}1`)).reason).toBe("COMPLETED");
      expect((await node.run(`${hold(100)}1`, {}, { size: sized(1, { memoryMiB: 128 }) })).reason).toBe("COMPLETED");
    },
  );

  it("refuses a data folder that is in use, or that is another node's", async () => {
    const node = await runningNode();
    await expect(startNode(node.options())).rejects.toThrow(/another agent \(process \d+\) is using/);
    await node.stop();
    await expect(startNode(node.options({ name: "n2" }))).rejects.toThrow("belongs to the node n1");
  });

  it("whose journal is damaged kills what it no longer knows, and joins anew", async () => {
    const node = await runningNode({ endContainersOnStop: false });
    const pid = Number(await node.firstLine(await node.committer.start("echo $$; exec sleep 600")));
    const before = node.committer.last?.incarnation;
    await node.stop();
    writeFileSync(join(node.dataFolder, "state/journal"), "garbage\n");
    await node.startAgain();
    await until(() => processStatus(pid) === null);
    expect(node.committer.last?.incarnation).not.toBe(before);
  });

  it("can end its containers when it stops, and reports them lost when it is back", async () => {
    const node = await runningNode();
    const container = await node.committer.start("echo $$; exec sleep 600");
    const pid = Number(await node.firstLine(container));
    await node.stop();
    expect(processStatus(pid)).toBeNull();
    await node.startAgain();
    expect((await node.committer.ended(container)).reason).toBe("NODE_LOST");
  });

  it("reports when its health check fails, hangs and passes again", async () => {
    const script = join(temporaryFolder(), "check");
    writeFileSync(script, "echo disk full; exit 1");
    const node = await runningNode({ healthCheck: { command: `. ${script}`, intervalMs: 10, timeoutMs: 1_500 } });
    const problems = () => node.committer.reports.flatMap((report) => ("problem" in report ? [report.problem] : []));
    for (const [seen, next] of ["true", "sleep 600", "true"].entries()) {
      await until(() => problems().length > seen);
      writeFileSync(script, next);
    }
    expect(problems().slice(0, 3)).toEqual(["disk full", null, "the health check did not end within 1500 ms"]);
  });
});
