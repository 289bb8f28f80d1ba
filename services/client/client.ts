import { randomBytes } from "node:crypto";
import { newApplicationId } from "../api/application-id.js";
import type {
  Addresses,
  AddressQuery,
  ApplicationQuery,
  ApplicationSummary,
  ApplicationView,
  Applied,
  Archive,
  Caller,
  ClusterView,
  ContainerChanges,
  ContainerQuery,
  ContainerView,
  DeadLettersView,
  HistoryPage,
  HistoryQuery,
  IssuedToken,
  JobDefinition,
  Killed,
  MissingArchives,
  MomentQuery,
  NodeQuery,
  NodeView,
  Page,
  PageQuery,
  PeriodQuery,
  QueuesChanged,
  QueuesView,
  QueueUsersView,
  RemovedFiles,
  RerunQuery,
  Revocation,
  SeriesQuery,
  SeriesView,
  ShortLog,
  ShortLogPage,
  Submitted,
  TableName,
  TableQuery,
  TeamBindings,
  TeamsView,
  TokenRequest,
  Update,
  UsageQuery,
  UsageView,
  Verdict,
  WhyView,
} from "../api/types.js";
import type { ApplicationSettings } from "../core/messages.generated.js";
import { applicationPath, type Endpoint, HttpPeer } from "./http.js";
import { completeRequest, completeSettings, type RequestInput } from "./requests.js";
import type { Session, SessionListener } from "./session.js";

/** An application without a master. Each request needs a launch. */
export interface Job extends Partial<ApplicationSettings> {
  readonly requests: readonly RequestInput[];
}

export interface SubmitOptions {
  /** By default a new id. */
  readonly application?: string;
  /** With the same id and nonce, a job can be sent again after a failure and runs once. By default random. */
  readonly nonce?: string;
  /** When it was first sent. A repeat keeps it, so that one which comes too late to be recognized is refused. */
  readonly sentAtMs?: number;
}

export interface ChangesOptions {
  /** From the last answer. */
  readonly cursor?: number;
  /** The most containers in the answer. */
  readonly limit?: number;
  /** How long to wait if nothing has changed. */
  readonly waitMs?: number;
  readonly signal?: AbortSignal;
}

export interface LogOptions {
  /** In `order`, a line "A B" says that stdout up to offset A, and then stderr up to B, came before the rest. */
  readonly stream?: "stdout" | "stderr" | "order";
  readonly offset?: number;
  /** Starts no further than this from the end. */
  readonly tailBytes?: number;
  /** Has the process wait for this reader, as on a pipe. */
  readonly hold?: boolean;
  /** Goes on until the container ends. */
  readonly follow?: boolean;
  readonly signal?: AbortSignal;
}

export interface Log {
  /** Of the first byte. It is above the one asked for if the node no longer keeps the start. */
  readonly offset: number;
  readonly chunks: AsyncIterable<Uint8Array>;
}

const answerMs = 60_000;
const transferSilenceMs = 120_000;

/** A gateway's HTTP API. Each call is tried once, and fails with a `HeddleError`. */
export class Client {
  readonly #peer: HttpPeer;

  constructor(endpoint: Endpoint) {
    this.#peer = new HttpPeer(endpoint);
  }

  submit(job: Job, options: SubmitOptions = {}): Promise<Submitted> {
    const { nonce = randomHex(), application = newApplicationId(job.name ?? "", randomHex()), sentAtMs } = options;
    const body = { nonce, sentAtMs, settings: completeSettings(job), requests: job.requests.map(completeRequest) };
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/submit`, body });
  }

  /** What `why` would say of the job if it were submitted now. It is refused as a submission would be. */
  dryRun(job: Job, application = newApplicationId(job.name ?? "", randomHex())): Promise<WhyView> {
    const body = { nonce: randomHex(), settings: completeSettings(job), requests: job.requests.map(completeRequest) };
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/dry-run`, body });
  }

  /** Runs a job that has ended again, as a new job. */
  rerun(application: string, query: RerunQuery = {}): Promise<Submitted> {
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/rerun`, query });
  }

  /** Submits the job under this id, or changes the open job to it. A service that differs is replaced copy by copy. */
  apply(
    application: string,
    job: Job,
    { nonce = randomHex(), sentAtMs }: Omit<SubmitOptions, "application"> = {},
  ): Promise<Applied> {
    const body = { nonce, sentAtMs, settings: completeSettings(job), requests: job.requests.map(completeRequest) };
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/apply`, body });
  }

  update(application: string, body: Update): Promise<ApplicationSummary> {
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/update`, body });
  }

  hold(application: string): Promise<ApplicationSummary> {
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/hold` });
  }

  release(application: string): Promise<ApplicationSummary> {
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/release` });
  }

  /** `indexes` is such as `3-5,9`. `request` is needed if the job has several. */
  killIndexes(application: string, indexes: string, request?: string): Promise<Killed> {
    return this.#peer.json({
      method: "POST",
      path: `${applicationPath(application)}/kill`,
      query: { indexes, request },
    });
  }

  /** For its owner and operators. */
  job(application: string): Promise<JobDefinition> {
    return this.#get(`${applicationPath(application)}/job`);
  }

  addresses(application: string, query: AddressQuery): Promise<Addresses> {
    return this.#get(`${applicationPath(application)}/addresses`, query);
  }

  /** Whose token this client has. */
  async user(): Promise<string> {
    return (await this.#get<{ user: string }>("/v1/tokens/self")).user;
  }

  /** Resolves when the application has ended and holds nothing. */
  async wait(application: string, signal?: AbortSignal): Promise<ApplicationSummary> {
    for (let cursor = 0; ; ) {
      const changes = await this.changes(application, { cursor, waitMs: 20_000, signal });
      if (changes.application.state === "FINISHED") return changes.application;
      cursor = changes.cursor;
    }
  }

  /** With `block`, an id that is not yet known is barred, so that a submission still on its way does not run. */
  kill(application: string, query: { readonly block?: boolean; readonly force?: boolean } = {}): Promise<Killed> {
    return this.#peer.json({ method: "POST", path: `${applicationPath(application)}/kill`, query });
  }

  cluster(query?: MomentQuery): Promise<ClusterView> {
    return this.#get("/v1/cluster", query);
  }

  /** Newest first. */
  applications(query?: ApplicationQuery): AsyncIterableIterator<ApplicationSummary> {
    return this.#items("/v1/applications", query);
  }

  application(id: string, query?: MomentQuery): Promise<ApplicationView> {
    return this.#get(applicationPath(id), query);
  }

  containers({ application, ...query }: ContainerQuery = {}): AsyncIterableIterator<ContainerView> {
    return this.#items(`${application === undefined ? "/v1" : applicationPath(application)}/containers`, query);
  }

  changes(application: string, { signal, ...query }: ChangesOptions = {}): Promise<ContainerChanges> {
    const path = `${applicationPath(application)}/changes`;
    return this.#peer.json({ method: "GET", path, query, signal, timeoutMs: (query.waitMs ?? 0) + answerMs });
  }

  why(application: string, query?: MomentQuery): Promise<WhyView> {
    return this.#get(`${applicationPath(application)}/why`, query);
  }

  async log(application: string, container: number, { signal, ...query }: LogOptions = {}): Promise<Log> {
    const path = `${applicationPath(application)}/containers/${container}/log`;
    const { headers, chunks } = await this.#peer.stream({ method: "GET", path, query, signal, timeoutMs: 0 });
    return { offset: Number(headers["heddle-offset"] ?? query.offset ?? 0), chunks };
  }

  /** Opens a WebSocket into a running container. `what` is exec, input or ports/NAME. */
  async session(
    application: string,
    container: number,
    what: string,
    query: object,
    listener: SessionListener,
  ): Promise<Session> {
    const { Session } = await import("./session.js");
    const path = `${applicationPath(application)}/containers/${container}/${what}`;
    return this.#peer.webSocket({ method: "GET", path, query }, (socket) => new Session(socket, listener));
  }

  /** The output of up to 200 containers that have ended on one node. Those that wrote much are left out: use `log`. */
  async shortLogs(application: string, node: string, containers: readonly number[]): Promise<readonly ShortLog[]> {
    const query = { node, containers: containers.join() };
    return (await this.#get<ShortLogPage>(`${applicationPath(application)}/logs`, query)).items;
  }

  /** Of an upload's archives, those that have to be sent. It is refused if they would pass a limit. */
  async missingArchives(archives: readonly Archive[]): Promise<readonly string[]> {
    const call = { method: "POST", path: "/v1/uploads", body: { archives }, timeoutMs: answerMs } as const;
    return (await this.#peer.json<MissingArchives>(call)).missing;
  }

  /** Sends a tar archive, which may be gzipped. A launch's `upload` can then name it by its SHA-256. */
  async sendArchive({ sha256, bytes }: Archive, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    const path = `/v1/uploads/${encodeURIComponent(sha256)}`;
    await this.#peer.json({ method: "PUT", path, content: { bytes, chunks }, timeoutMs: transferSilenceMs });
  }

  /** The files that were kept when a container ended, as a tar archive. `chunks` throws if it is cut short. */
  async outputs(application: string, container: number): Promise<{ bytes: number; chunks: AsyncIterable<Buffer> }> {
    const path = `${applicationPath(application)}/containers/${container}/outputs`;
    const { headers, chunks } = await this.#peer.stream({ method: "GET", path, timeoutMs: transferSilenceMs });
    return { bytes: Number(headers["content-length"]), chunks };
  }

  /** Removes a finished application's outputs and kept logs, and its uploads unless a live one needs them. */
  removeFiles(application: string): Promise<RemovedFiles> {
    return this.#peer.json({ method: "DELETE", path: `${applicationPath(application)}/files`, timeoutMs: 0 });
  }

  nodes(query?: NodeQuery): AsyncIterableIterator<NodeView> {
    return this.#items("/v1/nodes", query);
  }

  node(name: string, query?: MomentQuery): Promise<NodeView> {
    return this.#get(nodePath(name), query);
  }

  drain(node: string, body: { readonly deadlineMs?: number } = {}): Promise<NodeView> {
    return this.#peer.json({ method: "POST", path: `${nodePath(node)}/drain`, body });
  }

  undrain(node: string): Promise<NodeView> {
    return this.#peer.json({ method: "POST", path: `${nodePath(node)}/undrain` });
  }

  /** For operators. */
  deadLetters(limit?: number): Promise<DeadLettersView> {
    return this.#peer.json({ method: "GET", path: "/v1/dead-letters", query: { limit } });
  }

  teams(): Promise<TeamsView> {
    return this.#peer.json({ method: "GET", path: "/v1/teams" });
  }

  async setTeam(team: string, bindings: TeamBindings): Promise<void> {
    await this.#peer.json({ method: "PUT", path: `/v1/teams/${encodeURIComponent(team)}`, body: bindings });
  }

  async removeTeam(team: string): Promise<void> {
    await this.#peer.json({ method: "DELETE", path: `/v1/teams/${encodeURIComponent(team)}` });
  }

  async revokeNode(node: string): Promise<void> {
    await this.#peer.json({ method: "POST", path: `${nodePath(node)}/revoke` });
  }

  async forgetNode(node: string): Promise<void> {
    await this.#peer.json({ method: "DELETE", path: nodePath(node) });
  }

  queues(query?: MomentQuery): Promise<QueuesView> {
    return this.#get("/v1/queues", query);
  }

  queueUsers(query?: MomentQuery): Promise<QueueUsersView> {
    return this.#get("/v1/queues/users", query);
  }

  /** Takes the text of a queue file. */
  applyQueues(file: string, query: { readonly dryRun?: boolean } = {}): Promise<QueuesChanged> {
    return this.#peer.json({ method: "PUT", path: "/v1/queues", query, body: file });
  }

  /** Who the token says that the caller is. */
  identity(): Promise<Caller> {
    return this.#get("/v1/tokens/self");
  }

  issueToken(request: TokenRequest): Promise<IssuedToken> {
    return this.#peer.json({ method: "POST", path: "/v1/tokens", body: request });
  }

  async revoke(revocation: Revocation): Promise<void> {
    await this.#peer.json({ method: "POST", path: "/v1/tokens/revoke", body: revocation });
  }

  /** With `waitMs` and a cursor at the end of the log, it waits that long for a batch. */
  history(query: HistoryQuery & { readonly waitMs?: number } = {}): Promise<HistoryPage> {
    return this.#peer.json({ method: "GET", path: "/v1/history", query, timeoutMs: (query.waitMs ?? 0) + answerMs });
  }

  /** Grouping by application or by anything of a node reads every container of the period, and so has no timeout. */
  usage(query?: UsageQuery): Promise<UsageView> {
    return this.#peer.json({ method: "GET", path: "/v1/usage", query, timeoutMs: 0 });
  }

  series(query?: SeriesQuery): Promise<SeriesView> {
    return this.#get("/v1/series", query);
  }

  /** The gateway reads the whole log for it. `expect` is a head recorded earlier, as REVISION:HASH. */
  verify(query: { readonly expect?: string } = {}): Promise<Verdict> {
    return this.#peer.json({ method: "GET", path: "/v1/verify", query, timeoutMs: 0 });
  }

  /** For operators. */
  async exportLog(query: PeriodQuery & { readonly format: "avro" | "jsonl" }): Promise<AsyncIterable<Uint8Array>> {
    return (await this.#peer.stream({ method: "GET", path: "/v1/export", query, timeoutMs: 0 })).chunks;
  }

  /** One row for each container or application of a period, as CSV or JSON Lines. */
  async exportTable(table: TableName, query?: TableQuery): Promise<AsyncIterable<Uint8Array>> {
    return (await this.#peer.stream({ method: "GET", path: `/v1/export/${table}`, query, timeoutMs: 0 })).chunks;
  }

  /** Drops the connections. Idle ones do not keep the process alive, so this is rarely needed. */
  close(): void {
    this.#peer.close();
  }

  #get<T>(path: string, query?: object): Promise<T> {
    return this.#peer.json({ method: "GET", path, query, timeoutMs: answerMs });
  }

  /** Fetches page after page, for as long as the caller reads. `limit` is the length of a page. */
  async *#items<Item>(path: string, query: PageQuery = {}): AsyncIterableIterator<Item> {
    for (let page: PageQuery | null = query; page; ) {
      const { items, next, revision }: Page<Item> = await this.#get(path, page);
      yield* items;
      // "10m ago" is a different moment by the next page.
      page = next === null ? null : { ...query, cursor: next, at: query.at && String(revision) };
    }
  }
}

export function randomHex(): string {
  return randomBytes(16).toString("hex");
}

function nodePath(name: string): string {
  return `/v1/nodes/${encodeURIComponent(name)}`;
}
