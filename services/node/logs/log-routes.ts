import { type FileHandle, open, readFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { containerPath, logQuery, type ShortLog, type ShortLogPage, shortLogQuery } from "../../api/containers.js";
import { shortLogLimits } from "../../api/limits.js";
import { applicationPath } from "../../api/parameters.js";
import type { Identity } from "../../auth/tokens.js";
import { InputError } from "../../core/errors.js";
import type { StartOrder } from "../../core/messages.generated.js";
import { idProblem } from "../../core/validation/index.js";
import type { Authenticate } from "../../http/authenticate.js";
import { HttpError } from "../../http/http-error.js";
import { addRoutes, hangUp, type Routes } from "../../http/routes.js";
import type { LogStore } from "./log-store.js";
import type { Hold } from "./open-stream.js";

const chunkBytes = 256 * 1024;
/** How long new output may wait for a follower. A terminal's is the echo of someone's typing. */
const longestPausesMs = { plain: 200, terminal: 15 };

export interface LogRouteOptions {
  readonly logs: LogStore;
  readonly authenticate: Authenticate;
  /** The order of a container that waits or runs here. */
  orderOf(container: number): StartOrder | undefined;
}

export function addLogRoutes(server: FastifyInstance, options: LogRouteOptions): void {
  addRoutes(server, options.authenticate, (routes) => declareRoutes(routes, options));
}

function declareRoutes(routes: Routes, { logs, orderOf }: LogRouteOptions): void {
  const config = { role: "viewer" } as const;

  const shortLogSchema = { params: applicationPath, querystring: shortLogQuery };
  routes.get("/v1/logs/:application", { config, schema: shortLogSchema }, async (request): Promise<ShortLogPage> => {
    const { identity, application } = callOf(request);
    const ended = request.query.containers.filter((id) => !orderOf(id));
    const folders = readableFolders(
      await logs.ownerFolders(application),
      identity,
      logs.ownerFolder(application, identity.user),
    );
    if (folders.length === 0) throw new HttpError("NOT_FOUND", `this node has no logs of ${application}`);
    const items: ShortLog[] = [];
    for (const container of ended) {
      const stdout = await readShort(logs, folders, `${container}.stdout`);
      const stderr = await readShort(logs, folders, `${container}.stderr`);
      if (stdout !== null && stderr !== null) items.push({ container, stdout, stderr });
    }
    return { items };
  });

  // Raw bytes. The header `heddle-offset` says at which byte of the stream they begin.
  const logSchema = { params: containerPath, querystring: logQuery };
  routes.get("/v1/logs/:application/:container", { config, schema: logSchema }, async (request, reply) => {
    const { identity, application } = callOf(request);
    if (!/^\d{1,16}$/.test(request.params.container)) throw new InputError("a container's id is a number");
    const container = Number(request.params.container);
    const { stream = "stdout", follow = false, hold: holds = false, offset: asked = 0 } = request.query;
    const name = `${container}.${stream}`;
    // A little more than the limit may be left between two trims. Only a reader that wants every byte gets it.
    const mostBytes = holds ? Number.POSITIVE_INFINITY : logs.limits.streamBytes;
    const tailBytes = Math.min(request.query.tailBytes ?? mostBytes, mostBytes);

    const order = orderOf(container)?.application === application ? orderOf(container) : undefined;
    const folders = order ? [logs.ownerFolder(application, order.user)] : await logs.ownerFolders(application);
    const paths = readableFolders(folders, identity, logs.ownerFolder(application, identity.user)).map((folder) =>
      join(folder, name),
    );
    const path = paths.find((each) => logs.extentOf(each).end > 0) ?? paths[0];
    if (path === undefined) throw new HttpError("NOT_FOUND", `this node has no logs of ${application}`);

    const { start, end } = logs.extentOf(path);
    const offset = Math.max(asked, start, end - tailBytes);
    const hold = holds ? logs.hold(path, offset) : null;
    const signal = hangUp(reply);
    const growing = (): boolean => follow && order !== undefined && orderOf(container) !== undefined;
    reply.hijack();
    reply.raw.writeHead(200, {
      "content-type": "application/octet-stream",
      "x-content-type-options": "nosniff",
      "heddle-offset": offset,
    });
    reply.raw.flushHeaders();
    const pauseMs = longestPausesMs[order?.launch.terminal && stream === "stdout" ? "terminal" : "plain"];
    const until = follow ? Number.POSITIVE_INFINITY : end;
    const chunks = readLog(path, offset, until, logs, hold, growing, pauseMs, signal);
    // A failure cuts the connection, since the status has already been sent.
    await pipeline(chunks, reply.raw).catch(() => {});
    hold?.release();
  });
}

/** The id becomes part of a path, so it must be one that an application can have. */
function callOf({ identity, params }: FastifyRequest<{ Params: { application: string } }>): {
  identity: Identity;
  application: string;
} {
  const problem = idProblem(params.application);
  if (problem) throw new InputError(`the application's id: ${problem.message}`);
  return { identity, application: params.application };
}

function readableFolders(folders: string[], identity: Identity, own: string): string[] {
  if (identity.role === "operator" || folders.length === 0) return folders;
  if (folders.includes(own)) return [own];
  throw new HttpError("FORBIDDEN", "only an application's owner and operators may read its logs");
}

/** In base64, or null if it is longer or has lost its start. */
async function readShort(logs: LogStore, folders: readonly string[], name: string): Promise<string | null> {
  for (const path of folders.map((folder) => join(folder, name))) {
    const { start, end } = logs.extentOf(path);
    if (start > 0 || end > shortLogLimits.streamBytes) return null;
    if (end > 0) return readFile(path, "base64").then((text) => (logs.extentOf(path).start > 0 ? null : text));
  }
  return "";
}

/** Throws if the bytes that are next to be read have been dropped. The reader asks again, and learns how many. */
async function* readLog(
  path: string,
  offset: number,
  end: number,
  logs: LogStore,
  hold: Hold | null,
  growing: () => boolean,
  longestPauseMs: number,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  let file: FileHandle | null = null;
  let position = offset;
  let pauseMs = 2;
  try {
    while (position < end) {
      // Asked before reading, so that the last read comes after the last write.
      const more = growing();
      const length = Math.min(chunkBytes, logs.extentOf(path).end - position, end - position);
      if (length > 0) {
        file ??= await open(path);
        const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
        if (position < logs.extentOf(path).start) throw new Error("the reader has fallen behind");
        position += bytesRead;
        pauseMs = 2;
        yield buffer.subarray(0, bytesRead);
        hold?.advance(position);
      } else if (more) {
        await sleep(pauseMs, null, { signal });
        pauseMs = Math.min(longestPauseMs, pauseMs * 1.5);
      } else {
        return;
      }
    }
  } finally {
    await file?.close();
  }
}
