import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

export function dockerAnswers() {
  if (!process.env.DOCKER_HOST && !existsSync("/var/run/docker.sock")) return false;
  return spawnSync("docker", ["info"], { stdio: "ignore", timeout: 10_000 }).status === 0;
}
