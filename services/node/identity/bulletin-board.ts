import type { Revocations } from "../../auth/trust.js";
import type { Bulletin, TrustEntry } from "../../core/messages.generated.js";

/** A leader's whole list. */
export type Posted = Pick<Bulletin, "term" | "leaderKey" | "entries">;

export interface Known extends Revocations {
  readonly leaderKey: string;
  readonly clusterKeys: ReadonlyMap<string, number | null>;
  readonly revokedNodeKeys: ReadonlySet<string>;
  /** By id: the applications that were opened up to this wall time are redacted. */
  readonly redacted: ReadonlyMap<string, number>;
}

/** The keys and revocations that a node has been told of. One leader's list holds until the next one's is whole. */
export class BulletinBoard {
  /** Null until the first list is whole. */
  known: Known | null;
  /** Of the list that is being read. Empty before the first. */
  term = "";
  leaderKey = "";
  readonly #entries: TrustEntry[] = [];

  /** It takes what an earlier agent was told, for the time until a committer is heard. */
  constructor(earlier: Posted | null) {
    this.known = earlier && knownFrom(earlier);
  }

  get entryCount(): number {
    return this.#entries.length;
  }

  /** Returns the list if this has made it whole. */
  read({ term, leaderKey, after, total, entries }: Bulletin): Posted | null {
    if (term !== this.term) {
      this.term = term;
      this.leaderKey = leaderKey;
      this.#entries.length = 0;
    }
    const news = after > this.entryCount ? [] : entries.slice(this.entryCount - after);
    this.#entries.push(...news);
    if (news.length === 0 || this.entryCount < total) return null;
    const posted = { term, leaderKey, entries: this.#entries };
    this.known = knownFrom(posted);
    return posted;
  }
}

function knownFrom({ leaderKey, entries }: Posted): Known {
  const of = (kind: TrustEntry["kind"]): TrustEntry[] => entries.filter((entry) => entry.kind === kind);
  return {
    leaderKey,
    clusterKeys: new Map(of("CLUSTER_KEY").map(({ name, atMs }) => [name, atMs])),
    revokedTokens: new Set(of("REVOKED_TOKEN").map(({ name }) => name)),
    revokedUsers: new Map(of("REVOKED_USER").map(({ name, atMs }) => [name, atMs ?? 0])),
    redacted: new Map(of("REDACTED_APPLICATION").map(({ name, atMs }) => [name, atMs ?? 0])),
    revokedNodeKeys: new Set(of("REVOKED_NODE_KEY").map(({ name }) => name)),
  };
}
