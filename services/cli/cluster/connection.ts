import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "../../client/client.js";
import { HeddleError, isRetriable } from "../../client/errors.js";
import { InputError } from "../../core/errors.js";
import { retry } from "../../lifecycle/retry.js";
import { type ClusterFlags, dataFolder } from "../flags/cluster.js";
import { oneLine, say } from "../terminal/output.js";

const inputReasons = [
  "INVALID",
  "TOO_LARGE",
  "BAD_QUEUE",
  "ID_TAKEN",
  "UNKNOWN_APPLICATION",
  "UNKNOWN_NODE",
  "NOT_FOUND",
];
const longestBackOffMs = 2_000;
/** A shorter outage is not reported. */
const reportOutageAfterMs = 3_000;

/** The cluster that the flags name. */
export class Cluster {
  client: Client;
  readonly #flags: ClusterFlags;
  #url = "";
  #reached = false;
  #outageReported = false;

  constructor(flags: ClusterFlags) {
    this.#flags = flags;
    this.client = this.#connect(locate(flags));
  }

  /** Retries a call for as long as the cluster is away, as during a restart. Fails at once if it was never reached. */
  retry<T>(call: (client: Client) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const sinceMs = performance.now();
    const attempt = async (earlierFailures: number): Promise<T> => {
      if (earlierFailures > 0) this.#relocate();
      const result = await call(this.client);
      this.#reached = true;
      if (this.#outageReported) say("the cluster answers again");
      this.#outageReported = false;
      return result;
    };
    return retry(attempt, {
      backOff: { firstDelayMs: 100, longestDelayMs: longestBackOffMs },
      isRetriable: (error) => isRetriable(error) && (this.#reached || !neverConnected(error)),
      onRetry: (error) => {
        this.#reached = true;
        if (this.#outageReported || performance.now() - sinceMs < reportOutageAfterMs) return;
        say(`${(error as HeddleError).message}; still trying`);
        this.#outageReported = true;
      },
      signal,
    });
  }

  /** A `heddle dev` can come back on another port. */
  #relocate(): void {
    try {
      const found = locate(this.#flags);
      if (found.url !== this.#url) this.client = this.#connect(found);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }

  #connect({ url, token }: { url: string; token: string }): Client {
    const { ca } = this.#flags;
    this.#url = url;
    return new Client({ url, token, ca: ca ? (readIfThere(ca) ?? refuseMissing(ca)) : undefined });
  }
}

/** Runs a client command, and turns the cluster's complaints about its input into exit status 2. */
export async function withCluster<T>(flags: ClusterFlags, work: (cluster: Cluster) => Promise<T>): Promise<T> {
  const cluster = new Cluster(flags);
  try {
    return await work(cluster);
  } catch (error) {
    if (!(error instanceof HeddleError)) throw error;
    const message = error.message.split("\n").map(oneLine).join("\n");
    if (inputReasons.includes(error.reason)) throw new InputError(message);
    const isDevAway = error.reason === "UNREACHABLE" && !flags.url;
    throw new Error(isDevAway ? `${message}. Is "heddle dev" running in ${dataFolder(flags)}?` : message);
  } finally {
    cluster.client.close();
  }
}

function neverConnected({ cause }: Error): boolean {
  const first: NodeJS.ErrnoException | undefined = cause instanceof AggregateError ? cause.errors[0] : cause;
  return first?.syscall === "connect" || first?.syscall === "getaddrinfo";
}

function locate(flags: ClusterFlags): { url: string; token: string } {
  if (flags.url && flags.token) return { url: flags.url, token: flags.token };
  const folder = dataFolder(flags);
  const devUrl = readIfThere(join(folder, "url"))?.trim();
  const url = flags.url || devUrl;
  if (!url) {
    throw new InputError(
      `no cluster has run in ${folder}. Start one with "heddle dev", or name one with --url or --data.`,
    );
  }
  // The folder's token is not sent to some other address unless the folder was named for that.
  const isOwn = Boolean(flags.data) || url.replace(/\/$/, "") === devUrl;
  const token = flags.token || (isOwn ? readIfThere(join(folder, "token")) : undefined);
  if (!token) throw new InputError(`a token is needed for ${url}: set HEDDLE_TOKEN to one from "heddle token issue"`);
  return { url, token };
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

function refuseMissing(path: string): never {
  throw new InputError(`${path}: no such file`);
}
