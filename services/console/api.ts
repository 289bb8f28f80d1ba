import type { HistoryEntry, HistoryPage, NodeView, Page } from "../api/types.js";
import { type QueryChange, queryOf } from "./address.js";

/** Longer than the gateway itself waits for the committer, and than a replay to a past moment takes. */
const patienceMs = 60_000;
const longestPage = 10_000;

export class ApiError extends Error {
  /** The gateway's, or UNREACHABLE. */
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

export function reasonOf(error: unknown): string | null {
  return error instanceof ApiError ? error.reason : null;
}

/** Whether the same call may well succeed later. */
export function isPassing(error: unknown): boolean {
  return ["UNREACHABLE", "UNAVAILABLE", "NODE_UNREACHABLE"].includes(reasonOf(error) ?? "");
}

/** The gateway that served the page, as one token sees it. Paths are relative, so a proxy may add a prefix. */
export class Api {
  readonly #token: (() => Promise<string>) | null;
  #nodes: { readonly revision: number; readonly items: readonly NodeView[] } | null = null;
  #history: { readonly key: string; readonly cursor: string; readonly items: readonly HistoryEntry[] } | null = null;

  /** `token` is asked before each call. Without one, only the routes for signing in answer. */
  constructor(token: (() => Promise<string>) | null) {
    this.#token = token;
  }

  async get<T>(path: readonly string[], query: QueryChange = {}): Promise<T> {
    return this.#send(path, query, {}, (response) => response.json());
  }

  /** A body that is text is sent as it is. */
  async post<T = void>(
    path: readonly string[],
    body: object | string = {},
    { query = {}, headers }: { query?: QueryChange; headers?: Record<string, string> } = {},
  ): Promise<T> {
    const request = { method: "POST", headers, body: typeof body === "string" ? body : JSON.stringify(body) };
    return this.#send(path, query, request, (response) => response.json());
  }

  /** It may take any time. Null if it is longer than `mostBytes`. */
  async file(path: readonly string[], query: QueryChange, mostBytes: number): Promise<Blob | null> {
    return this.#send(path, query, { signal: null }, async (response) => {
      if (Number(response.headers.get("content-length")) <= mostBytes) return response.blob();
      await response.body?.cancel();
      return null;
    });
  }

  async log(path: readonly string[], query: QueryChange): Promise<{ offset: number; bytes: ArrayBuffer }> {
    return this.#send(path, query, {}, async (response) => ({
      offset: Number(response.headers.get("heddle-offset")),
      bytes: await response.arrayBuffer(),
    }));
  }

  /** Every node. Thousands make megabytes, so they are fetched again only for another revision. */
  async nodes(revision: number, at: string | undefined): Promise<readonly NodeView[]> {
    if (this.#nodes?.revision === revision) return this.#nodes.items;
    const items: NodeView[] = [];
    let cursor: string | null = null;
    let fetched: number | undefined;
    do {
      const page: Page<NodeView> = await this.get(["nodes"], { at, cursor, limit: longestPage });
      items.push(...page.items);
      cursor = page.next;
      fetched ??= page.revision;
    } while (cursor !== null);
    this.#nodes = { revision: fetched, items };
    return items;
  }

  /** The latest events. One that places thousands of containers is large, so only new ones are fetched again. */
  async events(query: QueryChange, count: number): Promise<readonly HistoryEntry[]> {
    const key = JSON.stringify(query);
    const known = this.#history?.key === key ? this.#history : null;
    const added = known && (await this.get<HistoryPage>(["history"], { ...query, cursor: known.cursor, limit: count }));
    const page = added?.more === false ? added : await this.get<HistoryPage>(["history"], { ...query, last: count });
    const items = page === added ? [...(known?.items ?? []), ...page.items].slice(-count) : page.items;
    this.#history = { key, cursor: page.cursor, items };
    return items;
  }

  async #send<T>(
    path: readonly string[],
    query: QueryChange,
    request: RequestInit,
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    const token = await this.#token?.();
    if (token !== undefined && !/^[!-~]+$/.test(token)) throw new ApiError("UNAUTHENTICATED", "that is not a token");
    const url = `v1/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(queryOf(query))}`;
    const headers = new Headers(request.headers);
    if (token !== undefined) headers.set("authorization", `Bearer ${token}`);
    let failure: { reason?: string; message?: string };
    try {
      const signal = AbortSignal.timeout(patienceMs);
      const response = await fetch(url, { cache: "no-store", signal, ...request, headers });
      if (response.ok) return await read(response);
      failure = await response.json().catch(() => ({ message: `the gateway answers with status ${response.status}` }));
    } catch {
      failure = {};
    }
    throw new ApiError(failure.reason ?? "UNREACHABLE", failure.message ?? "the gateway does not answer");
  }
}
