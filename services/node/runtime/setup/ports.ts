import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Port } from "../../../core/messages.generated.js";

const tryLimit = 200;

/** The ports given to this node's containers. The kernel takes one for free until its container listens on it. */
export class Ports {
  readonly #taken = new Set<number>();

  /** A free port for each name. */
  async choose(names: readonly string[]): Promise<Port[]> {
    const ports: Port[] = [];
    try {
      for (const name of names) ports.push({ name, port: await this.#takeFreePort() });
      return ports;
    } catch (error) {
      this.release(ports);
      throw error;
    }
  }

  /** For the ports that an earlier agent chose. */
  reserve(ports: readonly Port[]): void {
    for (const { port } of ports) this.#taken.add(port);
  }

  release(ports: readonly Port[]): void {
    for (const { port } of ports) this.#taken.delete(port);
  }

  async #takeFreePort(): Promise<number> {
    for (let tries = 0; tries < tryLimit; tries++) {
      const server = createServer((socket) => socket.destroy());
      await once(server.listen(0), "listening");
      const { port } = server.address() as AddressInfo;
      server.close();
      if (this.#taken.has(port)) continue;
      this.#taken.add(port);
      return port;
    }
    throw new Error("the node has no free port");
  }
}
