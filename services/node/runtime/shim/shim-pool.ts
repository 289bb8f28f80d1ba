import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Account } from "../setup/accounts.js";
import { Shim } from "./shim.js";

const idleShimLimit = 64;

/** Keeps shims whose containers have ended, for the next containers of the same account. */
export class ShimPool {
  /** The one that has been idle longest comes first. */
  readonly #idle: Shim[] = [];
  readonly #pipesFolder: string;

  constructor(pipesFolder: string) {
    this.#pipesFolder = pipesFolder;
    // An earlier agent's FIFOs can go: a shim with a container has them open, and an idle one ended with its agent.
    for (const name of readdirSync(pipesFolder)) rmSync(join(pipesFolder, name));
  }

  acquire(account: Account): Shim {
    const index = this.#idle.findLastIndex((shim) => shim.serves(account) && !shim.exited);
    const [idle] = index < 0 ? [] : this.#idle.splice(index, 1);
    return idle ?? new Shim(this.#pipesFolder, account);
  }

  release(shim: Shim): void {
    shim.listen(null);
    if (this.#idle.push(shim) > idleShimLimit) this.#idle.shift()?.kill();
  }

  close(): void {
    for (const shim of this.#idle.splice(0)) shim.kill();
  }
}
