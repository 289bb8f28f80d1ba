import { Client } from "../../client/client.js";
import { HeddleError, isRetriable } from "../../client/errors.js";
import type { Endpoint } from "../../client/http.js";
import { InputError } from "../../core/errors.js";
import { retry } from "../../lifecycle/retry.js";
import { locate, selectedContext } from "../account/locate.js";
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
  url = "";
  readonly #flags: ClusterFlags;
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
      if (found.url !== this.url) this.client = this.#connect(found);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }

  #connect(endpoint: Endpoint): Client {
    this.url = endpoint.url;
    return new Client(endpoint);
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
    const isDevAway = error.reason === "UNREACHABLE" && !flags.url && !selectedContext(flags);
    throw new Error(isDevAway ? `${message}. Is "heddle dev" running in ${dataFolder(flags)}?` : message);
  } finally {
    cluster.client.close();
  }
}

function neverConnected({ cause }: Error): boolean {
  const first: NodeJS.ErrnoException | undefined = cause instanceof AggregateError ? cause.errors[0] : cause;
  return first?.syscall === "connect" || first?.syscall === "getaddrinfo";
}
