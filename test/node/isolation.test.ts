import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createKey } from "../../services/auth/key-file.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { startNode } from "../../services/node/node.js";
import { sized } from "../../services/node/orders.fixture.js";
import { Namespaces } from "../../services/node/runtime/isolation/namespaces.js";
import { parseUidRange } from "../../services/node/runtime/setup/accounts.js";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { freshKafka } from "../support/kafka.js";
import { bearer, CommitterDouble, isRoot, mayIsolate, mayUseCgroups, runningNode, until } from "./node.fixture.js";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const bob = { user: "bob", userNumber: 1, application: "bobs" };
const countThreads = `
import _thread, time
_thread.stack_size(32768)
for started in range(5000):
    try: _thread.start_new_thread(time.sleep, (600,))
    except RuntimeError: break
print(started)`;
const roomy = { size: sized(2, { memoryMiB: 1024 }) };

/** `heddle node` under that uid, with default settings but for process attributes that no container should get. */
async function agentOf(uid: number) {
  const kafka = await freshKafka();
  const bus = await connectKafka(kafka);
  const folder = temporaryFolder({ "secrets/alice/db": "alices-secret" });
  const [data, keyFile] = [join(folder, "data"), join(folder, "key")];
  for (const name of ["data", "home", "heddle"]) mkdirSync(join(folder, name));
  chmodSync(join(folder, "secrets"), 0o700);
  const key = await createKey(keyFile);
  for (const name of ["data", "home", "key", "secrets"]) chownSync(join(folder, name), uid, uid);
  const committer = await CommitterDouble.on(bus, key);
  // The checkout is mounted where any account can reach it.
  const script = `mount --bind "$0" heddle; umask 077; ulimit -Sc 9; ulimit -Ss 4000; exec nice chrt --batch 0 ionice --class 3 "$@"`;
  const account = ["setpriv", `--reuid=${uid}`, `--regid=${uid}`, "--clear-groups"];
  const flags = [
    ...kafka.flags,
    ..."--data data --key key --secrets secrets --name n1 --cpu 16 --memory 16Gi --on-stop end".split(" "),
  ];
  // After the change of account: a score that root sets is a floor, below which no other account can go.
  const oomScore = ["choom", "--adjust", "7", "--"];
  const command = [...account, ...oomScore, process.execPath, "heddle/dist/cli/main.js", "node", ...flags];
  const env = { PATH: process.env.PATH, HOME: join(folder, "home") };
  const agent = spawn("unshare", ["--mount", "bash", "-c", script, checkout, ...command], {
    cwd: folder,
    env,
    stdio: "ignore",
  });
  onTestFinished(async () => {
    if (agent.kill()) await once(agent, "exit");
    await bus.close();
  });
  const { spec } = await until(() => committer.reports.find((report) => report.type === "Described"));
  /** Starts a container that runs the script and then waits, and gives what the script printed. */
  const start = async (script: string, launch = {}, more = {}) => {
    const container = await committer.start(`${script}; echo END; sleep 600`, launch, more);
    const { application = "app", user = "alice" } = more;
    const headers = await bearer({ user }, key);
    const output = async () => (await fetch(`${spec.url}/v1/logs/${application}/${container}`, { headers })).text();
    return (await until(async () => /^(.*)END\n$/s.exec(await output())))[1];
  };
  return { folder, data, keyFile, start };
}

describe.runIf(isRoot && mayIsolate)("by default", () => {
  it.each([
    ["root", 0],
    ["another account", 65_534],
  ])("an agent of %s lets two users' jobs find nothing of each other, and a gang share memory", async (_, uid) => {
    const { folder, data, keyFile, start } = await agentOf(uid);
    const gang = (rank: number, port: number) => ({ gang: { rank, hosts: "n1,n1", port } });
    const inTmp = `/tmp/${basename(folder)}.private`;
    onTestFinished(() => rmSync(inTmp, { force: true }));
    const leave = `
      for f in file $TMPDIR/file $HOME/.history /dev/shm/file; do echo $TOKEN >$f; done
      ipcmk -M 4321 >/dev/null`;
    const search = `
      grep -a -h -o 'alices-[a-z]*' /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/[0-9]*/cwd/file
      grep -r -a -h -o -D skip 'alices-[a-z]*' ${data} ${folder}/secrets /dev/shm $HOME
      ipcs -m | grep -o 4321; cat ${keyFile}`.replaceAll("alices-", "alice[s]-");
    const secrets = [{ name: "TOKEN", secret: "db" }];
    await start(`${leave}; umask 077; echo $TOKEN >${inTmp} # alices-command\n :`, { secrets });
    await start(leave, { secrets }, gang(0, 1));

    const cwd = { cwd: folder };
    expect(await start(`${search}; cat ${inTmp}`, cwd, bob)).toBe("");
    expect(await start(search, cwd, { ...bob, ...gang(0, 1) })).toBe("");
    expect(await start(search, cwd, gang(0, 2))).toBe("");
    expect(await start(search, cwd, gang(1, 1))).toBe("alices-secret\n4321\n");

    const rights = `touch ${folder}/home/x && echo wrote; grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status | grep -v '0000000000000000'`;
    expect(await start(`${rights}; grep NoNewPrivs /proc/self/status`, cwd)).toBe("NoNewPrivs:\t1\n");
    const attributes = "umask; ulimit -c; ulimit -s; cat /proc/self/oom_score_adj; ps -o class= $$; ionice";
    expect(await start(`echo $(${attributes})`)).toMatch(/^0022 0 8192 0 TS none/);
    // Only root may raise a priority.
    if (uid === 0) expect(await start("nice")).toBe("0\n");
    // It has no cgroups. Its first process and the shell count too.
    else expect(await start(`/usr/bin/python3 -c '${countThreads}'`, {}, roomy)).toBe("4093\n");
  });

  it("each user has a uid from the range, with a name, until the range is used up", async () => {
    const { run } = await runningNode({ runAs: undefined, uidRange: parseUidRange("500000-500001") });
    const script = 'id; test "$(getent passwd "$USER" | cut -d: -f6)" = "$HOME" && touch "$HOME/file"';
    expect(await run(script)).toMatchObject({
      exitCode: 0,
      stdout: "uid=500000(alice) gid=500000(alice) groups=500000(alice)\n",
    });
    expect((await run("test $(id -u) = 500001", {}, bob)).exitCode).toBe(0);
    expect((await run(["true"], {}, { userNumber: 2 })).message).toContain("more users than this node's --uid-range");
    expect((await run(["id", "-un"], {}, { userNumber: null })).stdout).toBe("nobody\n");
    for (const text of ["0-5000", "5000", "6000-5000", "1000-4294967295"]) expect(() => parseUidRange(text)).toThrow();
  });

  it("a container can open only its own GPUs, which /dev/zero stands in for", async () => {
    const deviceFolder = temporaryFolder();
    for (const name of ["nvidia0", "nvidia1", "nvidia10", "nvidiactl"]) {
      spawnSync("mknod", ["-m", "666", join(deviceFolder, name), "c", "1", "5"]);
    }
    const namespaces = await Namespaces.open({ privatePaths: [], deviceFolder });
    const opened = async (gpuMinors: number[]) => {
      const { wrapper } = await namespaces.isolate({
        order: { gang: null, launch: {} },
        account: { switchCommand: [] },
        ownPaths: [],
        gpuMinors,
      });
      const script = "for device in *; do if (: <$device) 2>/dev/null; then echo $device; fi; done";
      return `${spawnSync(wrapper[0], [...wrapper.slice(1), "sh", "-c", script], { cwd: deviceFolder }).stdout}`;
    };
    expect([await opened([1]), await opened([])]).toEqual(["nvidia1\nnvidiactl\n", "nvidiactl\n"]);
  });

  it("an agent that cannot make namespaces starts only if it is told whom to run containers as", async () => {
    const node = await runningNode();
    await node.stop();
    const refusing = temporaryFolder({ bwrap: "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n" });
    vi.stubEnv("PATH", `${refusing}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(startNode(node.options({ runAs: undefined }))).rejects.toThrow(/No permissions.*--run-as self/);
    await node.startAgain({ runAs: "self" });
  });
});

describe.each(["required", "off"] as const)("in namespaces, with cgroups %s", (cgroups) => {
  const test = it.runIf(mayIsolate && (cgroups === "off" || mayUseCgroups()));

  test("statuses, the grace of a stop and adoption are as without", async () => {
    const node = await runningNode({ cgroups, runAs: undefined, endContainersOnStop: false });
    const { committer, run } = node;
    expect((await run("kill -INT $$")).exitCode).toBe(130);
    expect((await run("trap '' TERM; kill -TERM -$$ && kill 0 && exit 3")).exitCode).toBe(3);
    const early = await committer.start(["sleep", "600"], { killGraceMs: 600_000 });
    await committer.report("ProcessStarted", early);
    await committer.stop(early);
    expect((await committer.ended(early)).reason).toBe("KILLED");

    const child = `trap "sleep 0.2; echo saved; exit" TERM; echo up; while :; do sleep 0.05; done`;
    const polite = await committer.start(`trap 'exit 5' TERM; env -i setsid sh -c '${child}' & wait`, {
      killGraceMs: 600_000,
    });
    const deaf = await committer.start("trap '' TERM; echo up; sleep 600", { killGraceMs: 100 });
    await Promise.all([polite, deaf].map(node.firstLine));
    await node.stop();
    await node.startAgain();
    for (const container of [polite, deaf]) await committer.stop(container);
    expect(await committer.ended(polite)).toMatchObject({ reason: "KILLED", exitCode: 5 });
    expect(await node.log(polite)).toBe("up\nsaved\n");
    expect(await committer.ended(deaf)).toMatchObject({ reason: "KILLED", exitCode: 137 });
    await until(() => readdirSync(join(node.dataFolder, "work")).length === 0);
  });

  test("an orphan without variables is still held to the container's memory", async () => {
    const { run } = await runningNode({ cgroups, runAs: undefined });
    const script = "(env -i setsid sh -c 'dd if=/dev/zero bs=100M count=1 | sleep 600' &); sleep 600";
    expect((await run(script, {}, { size: sized(1, { memoryMiB: 32 }) })).reason).toBe("OUT_OF_MEMORY");
  });
});

it.runIf(mayUseCgroups())("a container cannot pass its limit of processes and threads", async () => {
  const { run } = await runningNode({ cgroups: "required" });
  expect((await run(["/usr/bin/python3", "-c", countThreads], {}, roomy)).stdout).toBe("4095\n");
});
