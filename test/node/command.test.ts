import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { createKey } from "../../services/auth/key-file.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { freshKafka } from "../support/kafka.js";
import { bearer, CommitterDouble, until } from "./node.fixture.js";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

it("describes its machine, serves over TLS, and after kill -9 adopts its containers and starts none twice", async () => {
  const kafka = await freshKafka();
  const bus = await connectKafka(kafka);
  const cwd = temporaryFolder({ "nvidia-smi": "#!/bin/sh\necho '0, GPU-a, Tesla T4'\n" });
  onTestFinished(() => bus.close());
  const key = await createKey(join(cwd, "data/key"));
  const committer = await CommitterDouble.on(bus, key);
  const headers = await bearer({}, key);
  const certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=node -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", `${certificate} -keyout tls.key -out tls.crt`.split(" "), { cwd, stdio: "ignore" });
  const flags =
    "--data data --name n1 --advertise 127.0.0.1 --run-as self --cpu 4 --attribute ssd,zone=a --tls-cert tls.crt --tls-key tls.key";
  const startAgent = () => {
    const env = { PATH: `${cwd}:${process.env.PATH}`, HEDDLE_MEMORY: "2Gi", HEDDLE_RESOURCE: "licences=2" };
    const child = spawn(process.execPath, [main, "node", ...kafka.flags, ...flags.split(" ")], {
      cwd,
      env,
      stdio: "ignore",
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  };

  const first = startAgent();
  const { spec } = await until(() => committer.reports.find((report) => report.type === "Described"));
  const named = [{ name: "licences", amount: 2 }];
  expect(spec.capacity).toEqual({ cpuMilli: 4000, memoryMiB: 2048, gpuMilli: 1000, named });
  const attributes = Object.fromEntries(spec.attributes.map(({ name, value }) => [name, value]));
  expect(attributes).toMatchObject({ ssd: "true", zone: "a", "gpu.model": "T4" });

  // More output than a pipe holds is written while no agent runs.
  const script =
    "echo x >>starts; until test -e go || ! test -e starts; do sleep 0.02; done; seq 50000; touch over; exit 9";
  const container = await committer.start(script, { cwd });
  await committer.report("ProcessStarted", container);
  first.kill("SIGKILL");
  await once(first, "exit");
  writeFileSync(join(cwd, "go"), "");
  await until(() => existsSync(join(cwd, "over")));

  const second = startAgent();
  expect(await committer.ended(container)).toMatchObject({ reason: "FAILED", exitCode: 9 });
  await committer.send(0);
  await committer.ended(await committer.start(["true"]));
  expect(readFileSync(join(cwd, "starts"), "utf8")).toBe("x\n");
  const request = get(`${spec.url}/v1/logs/app/${container}`, { headers, ca: readFileSync(join(cwd, "tls.crt")) });
  const [response] = await once(request, "response");
  expect((await text(response)).split("\n")).toHaveLength(50_001);

  second.kill("SIGTERM");
  expect(await once(second, "exit")).toEqual([0, null]);
});

it.each([
  ["--memory 4096", "--memory: "],
  ["--gpu 0.5", "whole devices"],
  ["--resource licences", "licences needs a whole amount"],
  ["--attribute rack=r1", "rack"],
  ["--tls-cert tls.crt", "together"],
  ["--secrets .", "chmod 700"],
  ["--rack r1", "give it --join-token"],
  ["--key missing", "cannot open the key file"],
])("refuses %s with status 2", (flags, cause) => {
  const options = { cwd: temporaryFolder(), encoding: "utf8" } as const;
  const result = spawnSync(process.execPath, [main, "node", "--data", "data", ...flags.split(" ")], options);
  expect([result.status, result.stderr]).toEqual([2, expect.stringContaining(cause)]);
});
