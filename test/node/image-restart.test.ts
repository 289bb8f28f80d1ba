import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { createKey } from "../../services/auth/key-file.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { freshKafka } from "../support/kafka.js";
import { mayRunImages, startRegistry } from "../support/registry.mjs";
import { bearer, CommitterDouble, until } from "./node.fixture.js";

const checkout = fileURLToPath(new URL("../..", import.meta.url));

it.runIf(mayRunImages).each([
  ["root", 0],
  ["another account", 65_534],
])("an image from a real registry runs on through kill -9 of an agent of %s", async (_, uid) => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const { image } = await registry.push("app:1", { files: { greeting: "hello\n" } });
  const kafka = await freshKafka();
  const bus = await connectKafka(kafka);
  onTestFinished(() => bus.close());
  const folder = temporaryFolder();
  const key = await createKey(join(folder, "key"));
  for (const name of ["data", "home", "heddle", "shared"]) mkdirSync(join(folder, name));
  for (const name of ["data", "home", "key"]) chownSync(join(folder, name), uid, uid);
  const shared = join(folder, "shared");
  chmodSync(shared, 0o777);
  const committer = await CommitterDouble.on(bus, key);
  const startAgent = () => {
    const flags = `--data data --key key --name n1 --host 127.0.0.1 --cpu 4 --on-stop end --allow-mount shared --insecure-registry ${registry.host}`;
    const account = ["setpriv", `--reuid=${uid}`, `--regid=${uid}`, "--clear-groups"];
    const command = [
      ...account,
      process.execPath,
      "heddle/dist/cli/main.js",
      "node",
      ...kafka.flags,
      ...flags.split(" "),
    ];
    // The checkout is mounted where any account can reach it.
    const words = ["--mount", "bash", "-c", 'mount --bind "$0" heddle; exec "$@"', checkout, ...command];
    const env = { PATH: process.env.PATH, HOME: join(folder, "home") };
    const child = spawn("unshare", words, { cwd: folder, env, stdio: "ignore" });
    onTestFinished(async () => void (child.kill() && (await once(child, "exit"))));
    return child;
  };
  const mounts = [{ source: shared, target: "/shared", readOnly: false }];
  const waitFor = (name: string) => `until test -e /shared/${name} || ! test -e /shared/starts; do sleep 0.05; done`;
  const script = `echo x >>/shared/starts; ${waitFor("go")}; cat /greeting; seq 20000; touch /shared/wrote; ${waitFor("entered")}; exit 9`;
  const command = ["sh", "-c", "test -e /shared/wrote -a -e /greeting && touch /shared/entered"];
  const health = { port: null, path: "/", command, everyMs: 500, timeoutMs: 30_000, failures: 3, startupMs: 600_000 };

  const first = startAgent();
  const { spec } = await until(() => committer.reports.find(({ type }) => type === "Described"));
  expect(spec.images).toEqual({ lacks: "", gpus: false, mountFolders: [shared] });
  const gang = { rank: 0, hosts: "n1", port: 5_000 };
  const container = await committer.start(script, { image, mounts, health }, { gang });
  const headers = await bearer({}, key);
  const log = async (stream: string) =>
    (await fetch(`${spec.url}/v1/logs/app/${container}?stream=${stream}`, { headers })).text();
  const endedEarly = () => committer.reports.find(({ type }) => type === "ProcessEnded");
  await until(() => existsSync(join(shared, "starts")) || endedEarly());
  expect(endedEarly(), await log("stderr")).toBeUndefined();
  first.kill("SIGKILL");
  await once(first, "exit");
  writeFileSync(join(shared, "go"), "");
  await until(() => existsSync(join(shared, "wrote")));

  // It ends only when the next agent has entered it.
  await registry.stop();
  startAgent();
  expect(await committer.ended(container)).toMatchObject({ reason: "FAILED", exitCode: 9 });
  expect(readFileSync(join(shared, "starts"), "utf8")).toBe("x\n");
  const lines = (await log("stdout")).split("\n");
  expect([lines[0], lines.length]).toEqual(["hello", 20_002]);
});
