import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { temporaryFolder } from "../folder.fixture.js";
import { sized } from "../orders.fixture.js";
import { Cgroup, childCgroup, openCgroups } from "../runtime/confinement/cgroups.js";
import { findGpus } from "./gpus.js";
import { detectMachine } from "./machine.js";

function nvidiaSmiDouble(names: string[]) {
  const lines = names.map((name, index) => `echo "${index}, GPU-${index}abc, ${name}"`);
  return temporaryFolder({ "nvidia-smi": `#!/bin/sh\n${lines.join("\n")}\n` });
}

const modelOf = async (...names: string[]) =>
  (await detectMachine({ PATH: nvidiaSmiDouble(names) })).attributes.find(({ name }) => name === "gpu.model")?.value;

describe("GPUs, from a double of nvidia-smi", () => {
  it.each([
    ["NVIDIA A100-SXM4-80GB", "A100"],
    ["Tesla T4", "T4"],
    ["NVIDIA A10G", "A10G"],
    ["NVIDIA H100 80GB HBM3", "H100"],
    ["NVIDIA GeForce RTX 4090", "RTX-4090"],
  ])("%s is the model %s", async (name, model) => {
    expect(await modelOf(name, name)).toBe(model);
  });

  it("have no model if they differ", async () => {
    expect(await modelOf("Tesla T4", "NVIDIA A10")).toBeUndefined();
  });

  const found = async (rows: string, more = {}, files = {}, status = 0) => {
    const root = temporaryFolder({ "nvidia-smi": `#!/bin/sh\nprintf '${rows}'\nexit ${status}\n`, ...files });
    const { gpus, problems } = await findGpus({ PATH: root, ...more }, root);
    return { gpus: gpus.map(({ uuid, minor }) => `${uuid} ${minor}`), problems };
  };
  const loaded = { "dev/nvidia-uvm": "" };
  const three = "0, GPU-aa, T4, [N/A]\n1, GPU-bb, T4, [N/A]\n2, GPU-cc, T4, Disabled\n";

  it.each([
    [undefined, ["GPU-aa 0", "GPU-bb 1", "GPU-cc 2"]],
    ["0, GPU-c", ["GPU-aa 0", "GPU-cc 2"]],
    ["0,-1,1", ["GPU-aa 0"]],
    ["", []],
  ])("are those that CUDA_VISIBLE_DEVICES=%s shows the agent", async (CUDA_VISIBLE_DEVICES, gpus) => {
    expect(await found(three, { CUDA_VISIBLE_DEVICES }, loaded)).toEqual({ gpus, problems: [] });
  });

  it("have the device files that the driver names", async () => {
    const information = {
      "proc/driver/nvidia/gpus/0000:17:00.0/information": "GPU UUID: \t GPU-aa\nDevice Minor: \t 3\n",
    };
    expect((await found(three, {}, information)).gpus[0]).toBe("GPU-aa 3");
  });

  it("leave out, with a reason, only the cards that are lost, unreadable or split", async () => {
    const rows = "0, GPU-aa, A100, Enabled\n1, [N/A], [N/A], [N/A]\nGPU is lost\n3, GPU-dd, A100, Disabled\n";
    const problems = ["GPU is lost", "GPU 0 .* MIG", "GPU 1 .* cannot read"].map((text) => expect.stringMatching(text));
    expect(await found(rows, {}, loaded, 15)).toEqual({ gpus: ["GPU-dd 3"], problems });
    expect((await found(three, { CUDA_VISIBLE_DEVICES: "MIG-1" })).problems).toEqual([
      expect.stringContaining("MIG-1"),
    ]);
  });

  it("get the module that CUDA cannot load from a container, or a warning", async () => {
    expect((await found(three)).problems).toEqual([expect.stringContaining("nvidia-modprobe")]);
    const loader = { "nvidia-modprobe": "#!/bin/sh\n: >ROOT/dev/nvidia-uvm\n", "dev/other": "" };
    expect((await found(three, {}, loader)).problems).toEqual([]);
  });

  it("are none without the program", async () => {
    expect(await detectMachine({ PATH: temporaryFolder() })).toMatchObject({ devices: [], gpuProblems: [] });
  });
});

describe("cgroups, from a double of their files", () => {
  const unified = (files: Record<string, string>) =>
    temporaryFolder({
      cgroup: "0::/slice/unit\n",
      mountinfo: "30 23 0:26 / ROOT/fs rw shared:4 - cgroup2 cgroup2 rw\n",
      "fs/slice/unit/cgroup.type": "domain\n",
      "fs/slice/unit/cgroup.controllers": "cpu memory pids\n",
      "fs/slice/unit/cgroup.procs": `${process.pid}\n`,
      ...files,
    });

  it("bound the machine by the strictest above the agent, in version 2", async () => {
    const self = unified({
      "fs/slice/memory.max": `${100 * 2 ** 20 + 5}\n`,
      "fs/slice/cpu.max": "max 100000\n",
      "fs/slice/unit/memory.max": "max\n",
      "fs/slice/unit/cpu.max": "50000 100000\n",
    });
    expect(await detectMachine({ PATH: self }, self)).toMatchObject({ cpuMilli: 500, memoryMiB: 100 });
  });

  it("bound it in version 1, where only the agent's own part may be mounted", async () => {
    const self = temporaryFolder({
      cgroup: "4:memory:/box\n2:cpu,cpuacct:/box\n0::/\n",
      mountinfo:
        "1 0 0:1 /box ROOT/m rw - cgroup cgroup rw,memory\n2 0 0:2 /box ROOT/c rw - cgroup cgroup rw,cpu,cpuacct\n",
      "m/memory.limit_in_bytes": `${200 * 2 ** 20}\n`,
      "c/cpu.cfs_quota_us": "25000\n",
      "c/cpu.cfs_period_us": "100000\n",
    });
    expect(await detectMachine({ PATH: self }, self)).toMatchObject({ cpuMilli: 250, memoryMiB: 200 });
  });

  it("are nested under the agent's own in version 2, once it has stepped aside", () => {
    const self = unified({});
    const cgroup = new Cgroup(childCgroup(openCgroups("heddle-x", { self }), "7"), sized(1.5));
    cgroup.create();
    cgroup.setExecution("GUARANTEED");
    const expected = {
      "agent/cgroup.procs": `${process.pid}`,
      "cgroup.subtree_control": "+memory +cpu +pids",
      "heddle-x/cgroup.subtree_control": "+memory +cpu +pids",
      "heddle-x/7/pids.max": "4096",
      "heddle-x/7/memory.max": `${256 * 2 ** 20}`,
      "heddle-x/7/memory.swap.max": "0",
      "heddle-x/7/cpu.max": "150000 100000",
      "heddle-x/7/cpu.weight": "150",
    };
    const read = (name: string) => [name, readFileSync(join(self, "fs/slice/unit", name), "utf8")];
    expect(Object.fromEntries(Object.keys(expected).map(read))).toEqual(expected);
  });

  it("are left alone if they are shared or not delegated", () => {
    const shared = unified({ "fs/slice/unit/cgroup.procs": `${process.pid}\n${process.pid + 1}\n` });
    expect(() => openCgroups("heddle-x", { self: shared })).toThrow("other processes share");
    expect(() => openCgroups("heddle-x", { self: unified({ "fs/slice/unit/cgroup.controllers": "" }) })).toThrow(
      "not delegated",
    );
  });
});
