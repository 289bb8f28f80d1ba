/** Which cluster a command talks to, and as whom. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Endpoint } from "../../client/http.js";
import { InputError } from "../../core/errors.js";
import { type ClusterFlags, dataFolder } from "../flags/cluster.js";
import { type Context, contextAt, currentContextName, devContext, plainUrl, readContext } from "./contexts.js";
import { type Server, tokenSource } from "./session.js";

/** The saved context that the flags select, if any. An address or a data folder goes before a context's name. */
export function selectedContext(flags: ClusterFlags): Context | undefined {
  if (flags.data) return undefined;
  if (flags.url) return contextAt(flags.url);
  const name = flags.context || currentContextName();
  return name === devContext ? undefined : readContext(name);
}

/** Whether the flags mean the cluster whose files are in the data folder. */
export function namesDataFolder(flags: ClusterFlags): boolean {
  if (selectedContext(flags) !== undefined) return false;
  return Boolean(flags.data) || !flags.url || plainUrl(flags.url) === devUrlOf(flags);
}

function devUrlOf(flags: ClusterFlags): string | undefined {
  return readIfThere(join(dataFolder(flags), "url"))?.trim();
}

export function serverOf(url: string, caFile: string | null | undefined): Server {
  if (!caFile) return { url };
  const ca = readIfThere(caFile);
  if (ca === undefined) throw new InputError(`${caFile}: no such file`);
  return { url, ca };
}

export function locate(flags: ClusterFlags): Endpoint {
  const context = selectedContext(flags);
  if (context !== undefined) {
    const server = serverOf(context.url, flags.ca || context.ca);
    return { ...server, token: flags.token || tokenSource(context, server) };
  }
  if (flags.url && flags.token) return { ...serverOf(flags.url, flags.ca), token: flags.token };
  const folder = dataFolder(flags);
  const url = flags.url || devUrlOf(flags);
  if (!url) {
    throw new InputError(
      `no cluster has run in ${folder}. Start one with "heddle dev", sign in to one with "heddle login URL", or name one with --url or --data.`,
    );
  }
  // The folder's token is not sent to some other address unless the folder was named for that.
  const token = flags.token || (namesDataFolder(flags) ? readIfThere(join(folder, "token")) : undefined);
  if (!token) {
    throw new InputError(
      `a token is needed for ${url}: run "heddle login", or set HEDDLE_TOKEN to one from "heddle token issue"`,
    );
  }
  return { ...serverOf(url, flags.ca), token };
}

function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new InputError(`cannot read ${path} (${code})`);
  }
}
