import { spawn } from "node:child_process";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePorts } from "../../infra/kafka/cluster.mjs";
import { cached, run } from "../languages/toolchains.mjs";

const name = "apicurio-registry-app";
const version = "2.3.1.Final";

export function fetchRegistry() {
  const fetchAndUnpack = async (folder) => {
    const artifact = `-Dartifact=io.apicurio:${name}:${version}:tar.gz:all`;
    await run("mvn", ["-q", "-B", "dependency:copy", artifact, `-DoutputDirectory=${folder}`], { cwd: folder });
    const archive = join(folder, `${name}-${version}-all.tar.gz`);
    await run("tar", ["-xzf", archive, "-C", folder]);
    await rm(archive);
  };
  return cached("registry", [], fetchAndUnpack, version);
}

/** Apicurio Registry, in memory, at the address of its API for Confluent's clients. */
export async function startRegistry() {
  const [folder, [port]] = [await fetchRegistry(), await freePorts(1)];
  const flags = ["-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1"];
  const jar = join(folder, `${name}-${version}-runner.jar`);
  const child = spawn("java", [...flags, `-Dquarkus.http.port=${port}`, "-jar", jar], { stdio: "ignore" });
  const exited = once(child, "exit");
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  const url = `http://127.0.0.1:${port}/apis/ccompat/v6`;
  while (!(await fetch(`${url}/subjects`).catch(() => null))?.ok) {
    if (child.exitCode !== null) throw new Error(`the registry ended with status ${child.exitCode}`);
    await sleep(200);
  }
  return { url, signal: (signal) => child.kill(signal), stop: () => kill() && exited };
}
