import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ownCgroup } from "../../../dist/node/machine/own-cgroup.js";
import { readIfThere } from "../../../dist/node/machine/processes.js";
import { until } from "../../../infra/cluster/service.mjs";

/** Runs `work` with a new cgroup, which counts the CPU of the programs started in it and of all their descendants. */
export async function withCpuMeter(work) {
  const { version, folder: own, mount } = ownCgroup("cpuacct");
  // In version 2, a cgroup that holds a process cannot pass controllers on to the agent's containers.
  const folder = join(version === 1 ? own : mount, `heddle-bench-${crypto.randomUUID()}`);
  mkdirSync(folder);
  if (version === 2) writeFileSync(join(folder, "cgroup.subtree_control"), "+memory +cpu +pids");
  let programs = 0;
  const usedMs = () =>
    version === 1
      ? Number(readIfThere(join(folder, "cpuacct.usage"))) / 1e6
      : Number(/^usage_usec (\d+)/m.exec(readIfThere(join(folder, "cpu.stat")))[1]) / 1e3;
  try {
    return await work({
      /** As Node's own. Each program has a cgroup to itself, which an agent needs. */
      spawn(program, args, options) {
        const leaf = join(folder, `${++programs}`);
        mkdirSync(leaf);
        return spawn("sh", ["-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', leaf, program, ...args], options);
      },
      async cpuMsOf(action) {
        const beforeMs = usedMs();
        await action();
        return usedMs() - beforeMs;
      },
    });
  } finally {
    await until(`the processes in ${folder} to end`, () => remove(folder), 10_000);
  }
}

function remove(folder) {
  try {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (entry.isDirectory()) remove(join(folder, entry.name));
    }
    rmdirSync(folder);
    return true;
  } catch (error) {
    if (error.code !== "EBUSY") throw error;
    return false;
  }
}
