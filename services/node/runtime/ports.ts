import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Port } from "../../core/messages.generated.js";

const tryLimit = 200;

/** A free port for each name. `taken` has those of other containers, which may not be listening yet, and gains these. */
export async function choosePorts(names: readonly string[], taken: Set<number>): Promise<Port[]> {
  const ports: Port[] = [];
  try {
    for (const name of names) ports.push({ name, port: await freePort(taken) });
    return ports;
  } catch (error) {
    for (const { port } of ports) taken.delete(port);
    throw error;
  }
}

async function freePort(taken: Set<number>): Promise<number> {
  for (let tries = 0; tries < tryLimit; tries++) {
    const server = createServer((socket) => socket.destroy());
    await once(server.listen(0), "listening");
    const { port } = server.address() as AddressInfo;
    server.close();
    if (taken.has(port)) continue;
    taken.add(port);
    return port;
  }
  throw new Error("the node has no free port");
}
