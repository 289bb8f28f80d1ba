import { writeFileSync } from "node:fs";
import { type AddressInfo, isIPv6 } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { join } from "node:path";
import type { FastifyInstance } from "fastify";
import { InputError } from "../core/errors.js";
import { readIfThere } from "./machine/processes.js";
import { type NodeOptions, nodeDefaults } from "./node-options.js";

export interface Addresses {
  /** For other machines. */
  readonly host: string;
  readonly url: string;
  /** For this node's containers. */
  readonly localUrl: string;
}

/** Keeps to the port of the agent before if it can, because running containers have that in their environment. */
export async function listen(server: FastifyInstance, options: NodeOptions, stateFolder: string): Promise<Addresses> {
  const { host = nodeDefaults.host, port: fixed, tls } = options;
  const portFile = join(stateFolder, "port");
  try {
    await server.listen({ host, port: fixed || Number(readIfThere(portFile)) || 0 }).catch((error: unknown) => {
      if (fixed) throw error;
      return server.listen({ host, port: 0 });
    });
  } catch (error) {
    throw new InputError(`cannot listen on ${host}, port ${fixed ?? 0}: ${(error as Error).message}`);
  }
  const { port } = server.server.address() as AddressInfo;
  // Not written again, since the disk may be full.
  if (Number(readIfThere(portFile)) !== port) writeFileSync(portFile, `${port}\n`);

  const everywhere = host === "0.0.0.0" || host === "::";
  const advertised = options.advertise ?? (everywhere ? ownName() : host);
  const urlOf = (name: string): string => `http${tls ? "s" : ""}://${isIPv6(name) ? `[${name}]` : name}:${port}`;
  // A certificate is good only for the advertised name.
  const local = tls ? advertised : everywhere ? "127.0.0.1" : host;
  return { host: advertised, url: urlOf(advertised), localUrl: urlOf(local) };
}

/** The host name, unless that is one that means another machine to everyone else. */
function ownName(): string {
  if (!/^localhost\b/.test(hostname())) return hostname();
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.find((each) => each?.family === "IPv4" && !each.internal)?.address ?? hostname();
}
