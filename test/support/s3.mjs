import { execFile, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { freePorts } from "../../infra/kafka/cluster.mjs";

const prefix = fileURLToPath(new URL("../../.cache/seaweedfs", import.meta.url));
const isOnPath = (program) => spawnSync("sh", ["-c", 'command -v "$0"', program]).status === 0;

/** In CI the answer is always yes, so that a missing server fails the tests. */
export function canRunS3() {
  return process.env.CI === "true" || existsSync(prefix) || isOnPath("weed") || isOnPath("micromamba");
}

/** SeaweedFS's program: the one on the PATH, or else conda-forge's. */
export async function installSeaweedFs() {
  if (isOnPath("weed")) return "weed";
  const program = join(prefix, "bin/weed");
  if (!existsSync(program)) {
    await promisify(execFile)("micromamba", ["create", "-qy", "-p", prefix, "-c", "conda-forge", "seaweedfs=4.18"]);
  }
  return program;
}

/** A real S3 server on loopback, which checks signatures and has the bucket `heddle`. `env` leads AWS's SDK to it. */
export async function startS3() {
  const { S3 } = await import("@aws-sdk/client-s3");
  const program = await installSeaweedFs();
  const folder = mkdtempSync(join(tmpdir(), "heddle-s3-"));
  const [accessKey, secretKey] = [randomBytes(8).toString("hex"), randomBytes(16).toString("hex")];
  const identities = [
    { name: "test", credentials: [{ accessKey, secretKey }], actions: ["Admin", "Read", "List", "Write"] },
  ];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const ports = await freePorts(8);
  const flags = [
    ...["s3", "master", "volume", "filer"].flatMap((part, i) => [
      `-${part}.port=${ports[2 * i]}`,
      `-${part}.port.grpc=${ports[2 * i + 1]}`,
    ]),
    ...["s3", "filer"].map((part) => `-${part}.localSocket=${folder}/${part}.sock`),
    ...[
      "-s3",
      `-s3.config=${folder}/s3.json`,
      "-s3.port.iceberg=0",
      `-dir=${folder}`,
      "-ip=127.0.0.1",
      "-ip.bind=127.0.0.1",
    ],
    ...[
      "-master.peers=none",
      "-master.telemetry=false",
      "-master.volumeSizeLimitMB=512",
      "-volume.max=32",
      "-volume.minFreeSpace=0",
    ],
  ];
  const server = spawn(program, ["server", ...flags], { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  server.stderr.on("data", (text) => {
    log = (log + text).slice(-2_000);
  });
  const closed = once(server, "close");
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const credentials = { accessKeyId: accessKey, secretAccessKey: secretKey };
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const client = new S3({ endpoint, credentials, region: "us-east-1", forcePathStyle: true });
  async function stop() {
    client.destroy();
    server.kill("SIGKILL");
    await closed;
    rmSync(folder, { recursive: true, force: true });
  }
  for (const deadline = Date.now() + 120_000; ; await setTimeout(250)) {
    const error = await client.createBucket({ Bucket: "heddle" }).then(
      () => null,
      (cause) => cause,
    );
    if (error === null || error.name === "BucketAlreadyOwnedByYou") break;
    if (server.exitCode === null && Date.now() < deadline) continue;
    await stop();
    throw new Error(`SeaweedFS did not start: ${error.message}\n${log}`);
  }
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_ACCESS_KEY_ID: accessKey,
    AWS_SECRET_ACCESS_KEY: secretKey,
    AWS_SESSION_TOKEN: "",
    AWS_PROFILE: "",
    AWS_EC2_METADATA_DISABLED: "true",
  };
  return { env, client, stop };
}
