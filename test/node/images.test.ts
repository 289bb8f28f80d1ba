import { randomBytes } from "node:crypto";
import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { launchOf, sized } from "../../services/node/orders.fixture.js";
import { ownPlatform } from "../../services/node/runtime/image/registry.js";
import { mayRunImages, startRegistry } from "../support/registry.mjs";
import { runningNode, until } from "./node.fixture.js";

const alicesUid = 2_100_000_000;

describe.runIf(mayRunImages)("a container with an image", () => {
  let registry: Awaited<ReturnType<typeof startRegistry>>;
  let image: string;
  beforeAll(async () => {
    registry = await startRegistry();
    const config = ["--config.env=FROM_IMAGE=1", "--config.env=BOTH=image", "--config.workingdir=/app"];
    config.push("--config.entrypoint=cat", "--config.cmd=greeting");
    ({ image } = await registry.push("app:1", { files: { "app/greeting": "hello" }, config, format: "v2s2" }));
  });
  afterAll(() => registry?.stop());

  const node = (more = {}) => runningNode({ runAs: undefined, insecureRegistries: [registry.host], ...more });
  const pulls = ({ committer }) => committer.reports.filter(({ type }) => type === "PullStarted").length;

  it("runs the image's command, or its own, as its user and with no way to more rights", async () => {
    const n1 = await node({ secretsFolder: temporaryFolder({ "alice/db": "s3cret é" }) });
    expect(await n1.run([], { image })).toMatchObject({ reason: "COMPLETED", stdout: "hello", stderr: "" });

    const large = "é".repeat(60_000);
    const env = Object.entries({ BOTH: "job", LARGE: large, PATH: "/bin" }).map(([name, value]) => ({ name, value }));
    const script = `echo $FROM_IMAGE $BOTH $TOKEN $PWD $(id -un) $(id -u) $HEDDLE_PORT_WEB $(echo $LARGE | wc -c)
      grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status; cat /proc/1/comm; unshare -U true || echo refused
      touch $TMPDIR/a $HEDDLE_WORK_FOLDER/b $HOME/c /dev/shm/d && test ! -e /usr/bin/runc && echo >/dev/stdout done`;
    const launch = { image, env, secrets: [{ name: "TOKEN", secret: "db" }], ports: ["web"] };
    const { container, stdout } = await n1.run(script, launch);
    const { ports } = await n1.committer.report("ProcessStarted", container);
    expect(stdout.split("\n")).toEqual([
      `1 job s3cret é /app alice ${alicesUid} ${ports[0].port} 120001`,
      ...["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2", "init", "refused", "done", ""],
    ]);
    expect(await n1.run(["python"], { image })).toMatchObject({
      exitCode: 127,
      message: expect.stringContaining("not found"),
    });
    expect(pulls(n1)).toBe(1);
    await until(() => readdirSync(join(n1.dataFolder, "work")).length === 0);
  });

  it.each(["auto", "off"])("with cgroups %s, gets one SIGTERM and its grace, and its memory limit", async (cgroups) => {
    const n1 = await node({ cgroups });
    const script = "trap 'echo term' TERM; echo up; sleep 600 & wait; sleep 0.3; echo saved; exit 3";
    const container = await n1.committer.start(script, { image, killGraceMs: 60_000 });
    await n1.firstLine(container);
    await n1.committer.stop(container);
    expect(await n1.committer.ended(container)).toMatchObject({ reason: "KILLED", exitCode: 3 });
    expect(await n1.log(container)).toBe("up\nterm\nsaved\n");

    // The shell would become its last command, and so free the memory before the agent has looked.
    const hog = "x=$(head -c 100000000 /dev/zero | busybox tr '\\0' a); sleep 600 & wait";
    expect(await n1.run(hog, { image }, { size: sized(1, { memoryMiB: 64 }) })).toMatchObject({
      reason: "OUT_OF_MEMORY",
    });
  });

  it("is entered for its health check, also after the agent's restart", async () => {
    const n1 = await node({ endContainersOnStop: false });
    const check = `test -e /tmp/go -a $FROM_IMAGE-$PWD-$(id -u) = 1-/app-${alicesUid} && grep -q 'Seccomp:.2' /proc/self/status`;
    const health = { port: null, path: "/", command: launchOf(check).command, everyMs: 300, timeoutMs: 30_000 };
    const launch = { image, health: { ...health, failures: 3, startupMs: 120_000 } };
    const container = await n1.committer.start("echo up; sleep 600", launch);
    await n1.firstLine(container);
    await n1.stop();
    writeFileSync(join(n1.dataFolder, `work/${container}.tmp/go`), "");
    await n1.startAgain();
    expect(await until(() => n1.committer.reports.find(({ type }) => type === "ProcessChecked"))).toMatchObject({
      problem: null,
    });
  });

  it("shares memory with its gang, and with nobody else", async () => {
    const n1 = await node();
    const gang = (rank) => ({ gang: { rank, hosts: "n1,n1", port: 5000 } });
    await n1.firstLine(await n1.committer.start("touch /dev/shm/x; echo up; sleep 600", { image }, gang(0)));
    const look = "ls /dev/shm; cat $HEDDLE_GANG_HOSTS_FILE </dev/null";
    expect((await n1.run(look, { image }, gang(1))).stdout).toBe("x\nn1\nn1\n");
    expect((await n1.run(look, { image })).stdout).toBe("");
  });

  it("mounts only what the node allows and its user can reach", async () => {
    const root = temporaryFolder({ "data/sets/a": "A", "data/closed/open/b": "B", "other/c": "C" });
    chmodSync(join(root, "data/closed"), 0o700);
    chmodSync(join(root, "data/sets"), 0o777);
    symlinkSync(join(root, "other"), join(root, "data/link"));
    const n1 = await node({ mountFolders: [join(root, "data")] });
    const run = (script, source, readOnly = false) =>
      n1.run(script, { image, mounts: [{ source: join(root, source), target: "/in", readOnly }] });
    expect(await run("cat /in/a; touch /in/new", "data/sets")).toMatchObject({ exitCode: 0, stdout: "A" });
    expect(statSync(join(root, "data/sets/new")).uid).toBe(alicesUid);
    expect((await run("touch /in/more", "data/sets", true)).stderr).toContain("Read-only");
    for (const source of ["data/closed/open", "data/link", "other", "data/missing"]) {
      const message = expect.stringContaining("is not a folder that this node allows and that its user can reach");
      expect(await run("ls /in", source)).toMatchObject({ reason: "FAILED", stdout: "", message });
    }
  });

  it("has nothing made as root in a mount", async () => {
    const source = temporaryFolder({ "sub/a": "A" });
    const { image } = await registry.push("links:1", { files: { a: "" }, links: { link: "/in/new" } });
    const n1 = await node({ mountFolders: [source] });
    const mounts = ["/in", "/link"].map((target) => ({ source, target, readOnly: false }));
    expect((await n1.run(["true"], { image, mounts })).message).toContain('"/in/new" is within "/in"');
    const runIn = (cwd) => n1.run(["cat", "a"], { image, cwd, mounts: mounts.slice(0, 1) });
    expect((await runIn("/link")).message).toContain("the folder /link does not exist");
    expect((await runIn("/in/sub")).stdout).toBe("A");
    expect(readdirSync(source)).toEqual(["sub"]);
  });

  it("gets its GPU, and no other, from a stand-in CDI file", async () => {
    const device = (minor, hostPath) => ({
      name: `${minor}`,
      containerEdits: { deviceNodes: [{ path: `/dev/nvidia${minor}`, hostPath }] },
    });
    const containerEdits = {
      env: ["FROM_CDI=yes"],
      mounts: [{ hostPath: "ROOT/libcuda", containerPath: "/usr/lib/libcuda.so", options: ["ro", "bind"] }],
      hooks: [{ hookName: "createContainer", path: "/bin/sh", args: ["sh", "-c", "cat >ROOT/hooked"] }],
    };
    const devices = [device(0, "/dev/null"), device(1, "/dev/zero")];
    const file = JSON.stringify({ cdiVersion: "0.6.0", kind: "nvidia.com/gpu", devices, containerEdits });
    const folder = temporaryFolder({ "stand-in.json": file, libcuda: "library" });
    const n1 = await node({ cdiFolders: [folder], capacity: sized(8, { memoryMiB: 8192, gpuMilli: 2000 }) });
    expect(n1.committer.reports[0].spec.images).toEqual({ lacks: "", gpus: true, mountFolders: [] });
    const script =
      "echo /dev/nvidia* $CUDA_VISIBLE_DEVICES $FROM_CDI $(head -c 3 /dev/nvidia1 | wc -c) $(cat /usr/lib/*)";
    const { stdout } = await n1.run(script, { image }, { gpus: [1], size: sized(1, { gpuMilli: 1000 }) });
    expect(stdout).toBe("/dev/nvidia1 0 yes 3 library\n");
    expect(JSON.parse(readFileSync(join(folder, "hooked"), "utf8"))).toHaveProperty("bundle");
  });

  it("runs the digest that the log has, though the tag has moved", async () => {
    const n1 = await node();
    const old = await registry.push("moving:1", { files: { version: "old" } });
    await registry.push("moving:1", { files: { version: "new" } });
    const run = async (more) => (await n1.run(["cat", "/version"], { image: old.image }, more)).stdout;
    expect(await run({ imageDigest: old.digest })).toBe("old");
    expect(await run()).toBe("new");
    n1.committer.pinned = old.digest;
    expect(await run()).toBe("old");
  });

  it("fails for good, with the cause, if there is no such image for this machine", async () => {
    const n1 = await node();
    const foreign = await registry.push("many:s390x", { config: ["--architecture=s390x"] });
    const native = await registry.push("many:native");
    const both = { s390x: foreign.digest, [ownPlatform.split("/")[1]]: native.digest };
    expect(await n1.run(["true"], { image: await registry.pushIndex("many:both", both) })).toMatchObject({
      exitCode: 0,
    });
    for (const [name, cause] of [
      [`${registry.host}/app:2`, "the registry answered 404 (manifest unknown)"],
      [foreign.image, "it is for linux/s390x"],
      [await registry.pushIndex("many:one", { s390x: foreign.digest }), "it is for linux/s390x"],
    ]) {
      const message = expect.stringContaining(`${name}: ${cause}`);
      expect(await n1.run(["true"], { image: name })).toMatchObject({ reason: "FAILED", retriable: false, message });
    }
    const strict = await node({ insecureRegistries: [] });
    expect((await strict.run([], { image })).message).toContain(`without --insecure-registry ${registry.host}`);
  });

  it("is private to those with a login, even when it is cached", async () => {
    const closed = await startRegistry("ada:pass word");
    onTestFinished(() => closed.stop());
    const { image, digest } = await closed.push("private:1");
    const loginFile = (login) => JSON.stringify({ auths: { [closed.host]: { auth: btoa(login) } } });
    const secrets = { "alice/registry": `\ufeff${loginFile("ada:pass word")}\r\n`, "eve/registry": loginFile("ada:x") };
    const n1 = await node({ insecureRegistries: [closed.host], secretsFolder: temporaryFolder(secrets) });
    expect(await n1.run(["true"], { image })).toMatchObject({ exitCode: 0 });
    for (const user of ["bob", "eve"]) {
      const container = await n1.committer.start(["true"], { image }, { user, userNumber: 1, imageDigest: digest });
      const message = expect.stringContaining("the registry answered 401");
      expect(await n1.committer.ended(container)).toMatchObject({ reason: "FAILED", message });
    }
  });

  it("is dropped from a full cache only when it is not in use", async () => {
    const push = async (name, mebibytes) =>
      (await registry.push(name, { files: { data: randomBytes(mebibytes * 2 ** 20) } })).image;
    const [a, b] = [await push("a:1", 7), await push("b:1", 7)];
    const n1 = await node({ imageSpaceMiB: 17 });
    const user = await n1.committer.start("echo up; sleep 600", { image: a });
    await n1.firstLine(user);
    expect((await n1.run(["true"], { image: b })).message).toContain("does not fit in this node's --image-space");
    await n1.committer.stop(user);
    await n1.committer.ended(user);
    expect(await n1.run(["true"], { image: b })).toMatchObject({ exitCode: 0 });
    await until(() => readdirSync(join(n1.dataFolder, "images")).length === 1);
  });
});
