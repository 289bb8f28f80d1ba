import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import type { Command } from "commander";
import type { ContainerView } from "../../api/types.js";
import { HeddleError } from "../../client/errors.js";
import type { Session } from "../../client/session.js";
import { InputError } from "../../core/errors.js";
import { type Cluster, withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, wholeNumber } from "../flags/options.js";
import { nameOf } from "../jobs/container-output.js";
import { followApplication } from "../jobs/follow.js";
import { say } from "../terminal/output.js";
import { findTarget, type TargetFlags, withTargetFlags } from "./target.js";

const loopback = "127.0.0.1";

export function declare(command: Command): void {
  command
    .argument("<application>", "an application's id")
    .argument("<port-name>", "one of the names that it gave as --ports")
    .argument("[local-port]", "the port on this machine (default: a free one)", wholeNumber(0, 65_535));
  withClusterFlags(withTargetFlags(command))
    .addHelpText("after", example("heddle forward notebook-k3x9q0fz1m http 8888"))
    .action((id, name, localPort) => forward(id, name, localPort ?? 0, flagsOf(command)));
}

async function forward(id: string, name: string, localPort: number, flags: TargetFlags & ClusterFlags): Promise<void> {
  await withCluster(flags, async (cluster) => {
    let target = await findTarget(cluster.client, id, flags, name);
    const use = randomUUID();
    const connect = (socket: Socket | null): Promise<Session> => open(cluster, target, name, use, socket);
    // Whoever may not do this learns it now. A server that has yet to listen is no obstacle.
    await connect(null).then(
      (session) => session.cut(),
      (error: unknown) =>
        error instanceof HeddleError && error.reason === "NOT_FOUND" ? say(error.message) : Promise.reject(error),
    );

    const sockets = new Set<Socket>();
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      sockets.add(socket);
      socket.on("error", () => socket.destroy()).once("close", () => sockets.delete(socket));
      connect(socket)
        .then((session) => carry(socket, session))
        .catch((error: Error) => {
          say(error.message);
          socket.destroy();
        });
    });
    try {
      console.log(`${loopback}:${await listen(server, localPort)}`);
      say(`forwarding that to ${name} of ${nameOf(target)} until the application ends; Ctrl-C stops it`);
      await followApplication(cluster, id, {
        onContainer(each) {
          // A container that runs again keeps its local port.
          if (nameOf(each) === nameOf(target) && each.run > target.run && each.startedAtMs !== null) target = each;
        },
      });
      say(`${id} has ended`);
    } finally {
      server.close();
      for (const socket of sockets) socket.destroy();
    }
  });
}

async function listen(server: Server, port: number): Promise<number> {
  await once(server.listen(port, loopback), "listening").catch((error: NodeJS.ErrnoException) => {
    throw new InputError(
      `cannot listen on port ${port}: ${error.code === "EADDRINUSE" ? "it is in use" : error.message}`,
    );
  });
  return (server.address() as AddressInfo).port;
}

function open(
  { client }: Cluster,
  target: ContainerView,
  name: string,
  use: string,
  socket: Socket | null,
): Promise<Session> {
  return client.session(
    target.application,
    target.id,
    `ports/${encodeURIComponent(name)}`,
    { use },
    {
      onBytes: (bytes) => new Promise((resolve) => (socket ? socket.write(bytes, () => resolve()) : resolve())),
      onMessage: () => socket?.end(),
    },
  );
}

async function carry(socket: Socket, session: Session): Promise<void> {
  session.copy(socket.iterator({ destroyOnReturn: false })).catch(() => session.cut());
  // After both sides have ended, the node closes the session.
  socket.once("close", () => (socket.readableEnded && socket.writableFinished) || session.cut());
  // A reset, so that the local program does not take a part for the whole.
  if (!(await session.closed) && !socket.writableEnded && !socket.destroyed) socket.resetAndDestroy();
  else socket.destroySoon();
}
