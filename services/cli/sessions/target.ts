import type { Command } from "commander";
import type { ContainerView } from "../../api/types.js";
import type { Client } from "../../client/client.js";
import { InputError } from "../../core/errors.js";
import { collect, inOrderOf } from "../cluster/listing.js";
import { wholeNumber } from "../flags/options.js";
import { nameOf } from "../jobs/container-output.js";
import { say } from "../terminal/output.js";

export interface TargetFlags {
  readonly index?: number;
  readonly request?: string;
}

export function withTargetFlags(command: Command): Command {
  return command
    .option(
      "--index <n>",
      "the container with this index (default: the first that runs)",
      wholeNumber(0, Number.MAX_SAFE_INTEGER),
    )
    .option("--request <id>", "a container of this request");
}

/** The first running container that the flags allow, and that has the port if one is named. */
export async function findTarget(
  client: Client,
  id: string,
  flags: TargetFlags,
  port?: string,
): Promise<ContainerView> {
  const { index, request } = flags;
  const [application, live] = await Promise.all([
    client.application(id),
    collect(client.containers({ application: id, index, request, live: true })),
  ]);
  if (application.state === "FINISHED") throw new InputError(`${id} has ended; to see its output: heddle logs ${id}`);
  const running = live.filter(({ startedAtMs }) => startedAtMs !== null).sort(inOrderOf(application));
  if (running.length === 0) {
    const which = `${request === undefined ? "" : ` of ${request}`}${index === undefined ? "" : ` with index ${index}`}`;
    throw new InputError(`${id} has no running container${which}; see: heddle status ${id}`);
  }
  const [target, another] = running.filter(
    ({ ports }) => port === undefined || ports.some(({ name }) => name === port),
  );
  if (!target) {
    const names = [...new Set(running.flatMap(({ ports }) => ports.map(({ name }) => name)))];
    throw new InputError(
      `${id} has no port ${port}; ${names.length > 0 ? `it has ${names.join(", ")}` : "ask for one with --ports"}`,
    );
  }
  if (another) say(`using ${nameOf(target)}; --index and --request choose another`);
  return target;
}
