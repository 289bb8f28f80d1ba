import { randomUUID } from "node:crypto";
import type { StartOrder } from "../../../core/messages.generated.js";
import type { CgroupPool } from "../confinement/cgroup-pool.js";
import { Cgroup } from "../confinement/cgroups.js";
import { enforcedSize } from "../confinement/confinement.js";
import { ProcessWatch } from "../confinement/process-watch.js";
import type { ContainerSpec, Driver, PreparedSandbox, Sandbox } from "../driver.js";
import type { Namespaces } from "../isolation/namespaces.js";
import type { RunHeader } from "../shim/run-file.js";
import { ProcessSandbox } from "./process-sandbox.js";

/** Runs a container as plain processes, which see the node's own files, programs and network. */
export class ProcessDriver implements Driver {
  readonly #cgroups: CgroupPool | null;
  readonly #namespaces: Namespaces | null;
  readonly #watch = new ProcessWatch();

  /**
   * Without cgroups, the containers' processes and memory are watched through /proc. Without
   * namespaces, only their accounts keep them apart.
   */
  constructor(cgroups: CgroupPool | null, namespaces: Namespaces | null = null) {
    this.#cgroups = cgroups;
    this.#namespaces = namespaces;
  }

  async prepare(spec: ContainerSpec): Promise<PreparedSandbox> {
    const { container } = spec.order;
    const size = enforcedSize(spec.order.size);
    const cgroup = this.#cgroups?.acquire(container, size);
    const isolation = await this.#namespaces?.isolate(spec).catch((error: unknown) => {
      cgroup?.remove();
      throw error;
    });
    const mark = randomUUID();
    return {
      record: { cgroup: cgroup?.path ?? null, mark, ...(isolation && { isolated: true }) },
      start: (shim, execution) => {
        const confinement = cgroup ?? this.#watch.confine(mark, shim.identity, size);
        const options = { confinement, mark, shim: shim.identity, isolated: isolation !== undefined, adopted: false };
        const sandbox = new ProcessSandbox({ ...options, onRemove: isolation?.release });
        sandbox.setExecution(execution);
        shim.run(sandbox.invocation(spec, isolation?.wrapper ?? spec.account.switchCommand, spec.order.launch.command));
        return sandbox;
      },
      remove: () => {
        cgroup?.remove();
        isolation?.release();
      },
    };
  }

  /** The container stays confined in the way that it was started, whatever this agent would choose. */
  adopt(order: StartOrder, { shim, sandbox: { cgroup, mark, isolated } }: RunHeader): Sandbox {
    const size = enforcedSize(order.size);
    const confinement = cgroup ? new Cgroup(cgroup, size) : this.#watch.confine(mark, shim, size);
    return new ProcessSandbox({ confinement, mark, shim, isolated: isolated ?? false, adopted: true });
  }

  prune(keep: (container: number) => boolean): void {
    this.#cgroups?.prune(keep);
  }

  close(): void {
    this.#cgroups?.close();
  }
}
