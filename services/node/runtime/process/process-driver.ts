import { randomUUID } from "node:crypto";
import type { StartOrder } from "../../../core/messages.generated.js";
import { Cgroup, type CgroupPath, childCgroup, pruneCgroups, removeCgroup } from "../confinement/cgroups.js";
import { enforcedSize } from "../confinement/confinement.js";
import { ProcessWatch } from "../confinement/process-watch.js";
import type { ContainerSpec, Driver, PreparedSandbox, Sandbox } from "../driver.js";
import type { RunHeader } from "../shim/run-file.js";
import { ProcessSandbox } from "./process-sandbox.js";

/** Runs a container as plain processes, which see the node's own files, programs and network. */
export class ProcessDriver implements Driver {
  readonly #parentCgroup: CgroupPath | null;
  readonly #watch = new ProcessWatch();

  /** Without a parent for the containers' cgroups, their processes and memory are watched through /proc. */
  constructor(parentCgroup: CgroupPath | null) {
    this.#parentCgroup = parentCgroup;
  }

  async prepare(spec: ContainerSpec): Promise<PreparedSandbox> {
    const { container } = spec.order;
    const size = enforcedSize(spec.order.size);
    const path = this.#parentCgroup && childCgroup(this.#parentCgroup, `${container}`);
    const cgroup = path && new Cgroup(path, size);
    cgroup?.create();
    const mark = randomUUID();
    return {
      record: { cgroup: path, mark },
      start: (shim, execution) => {
        const confinement = cgroup ?? this.#watch.confine(mark, shim.identity, size.memoryMiB);
        const sandbox = new ProcessSandbox({ confinement, mark, shim: shim.identity, adopted: false });
        sandbox.setExecution(execution);
        shim.run(sandbox.invocation(spec, spec.order.launch.command));
        return sandbox;
      },
      remove: () => cgroup?.remove(),
    };
  }

  /** The container stays confined in the way that it was started, whatever this agent would choose. */
  adopt(order: StartOrder, { shim, sandbox: { cgroup, mark } }: RunHeader): Sandbox {
    const size = enforcedSize(order.size);
    const confinement = cgroup ? new Cgroup(cgroup, size) : this.#watch.confine(mark, shim, size.memoryMiB);
    return new ProcessSandbox({ confinement, mark, shim, adopted: true });
  }

  prune(keep: (container: number) => boolean): void {
    if (this.#parentCgroup) pruneCgroups(this.#parentCgroup, (name) => keep(Number(name)));
  }

  close(): void {
    if (this.#parentCgroup) removeCgroup(this.#parentCgroup);
  }
}
