import type { Resources } from "../../../core/messages.generated.js";
import { Cgroup, type CgroupPath, childCgroup, pruneCgroups, removeCgroup } from "./cgroups.js";

const spareLimit = 64;

/**
 * The cgroups of a node's containers, each named by its container. Those of ended containers are used again where they
 * can be, since to make and remove a cgroup takes as much CPU as a short process does.
 */
export class CgroupPool {
  readonly #parent: CgroupPath;
  /** By the container that last had it. The one that has been spare longest comes first. */
  readonly #spares = new Map<number, { readonly cgroup: Cgroup; readonly size: Resources }>();

  constructor(parent: CgroupPath) {
    this.#parent = parent;
  }

  /** An empty cgroup with the limits of that size. If it throws, none is left. */
  acquire(container: number, size: Resources): Cgroup {
    // A cluster with a new store numbers its containers anew.
    this.#discard(container);
    const cgroup = new Cgroup(childCgroup(this.#parent, `${container}`), size, (ended) => {
      if (!ended.isSpare()) return false;
      const [oldest = container] = this.#spares.keys();
      if (this.#spares.size === spareLimit) this.#discard(oldest);
      this.#spares.set(container, { cgroup: ended, size });
      return true;
    });
    const spare = this.#take(size);
    if (!spare || !cgroup.takeOver(spare)) cgroup.create();
    return cgroup;
  }

  /** Removes the cgroup of every container but those to keep, unless it still holds a process. */
  prune(keep: (container: number) => boolean): void {
    this.#spares.clear();
    pruneCgroups(this.#parent, (name) => keep(Number(name)));
  }

  close(): void {
    for (const container of this.#spares.keys()) this.#discard(container);
    removeCgroup(this.#parent);
  }

  #take({ cpuMilli, memoryMiB }: Resources): Cgroup | null {
    for (const [container, { cgroup, size }] of this.#spares) {
      if (size.cpuMilli !== cpuMilli || size.memoryMiB !== memoryMiB) continue;
      this.#spares.delete(container);
      return cgroup;
    }
    return null;
  }

  #discard(container: number): void {
    this.#spares.get(container)?.cgroup.destroy();
    this.#spares.delete(container);
  }
}
