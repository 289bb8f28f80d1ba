import type { Event, RedactedLife, TrustEntry, TrustUpdate } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import { codecs } from "../../platform/codec/codecs.js";
import type { Draft } from "../draft.js";

const entriesPerBulletin = 1_000;
/** Anyone who can write a heartbeat can ask for the list, so after sending it a partition rests this long per entry. */
const restMsPerEntry = 0.1;

export function tellNodes(draft: Draft, partition: number, body: TrustUpdate["body"]): void {
  const value = codecs.TrustUpdate.encode({ body });
  draft.outputs.others.push({ topic: "assignments", key: null, partition, value });
}

/**
 * Keeps the nodes, which do not read the log, informed of its keys, revocations and redactions. A new entry goes to every
 * partition at once. Each heartbeat says how much of the list its node has, so whatever a node has missed is sent again.
 */
export class Bulletins {
  /** Short, since every heartbeat repeats it. */
  readonly term: string;
  readonly #state: State;
  readonly #draft: Draft;
  readonly #leaderKey: string;
  readonly #partitions: number;
  readonly #entries: TrustEntry[];
  /** By partition, how many entries its least informed node has. */
  readonly #wanted = new Map<number, number>();
  readonly #restsUntilMs = new Map<number, number>();

  constructor(state: State, draft: Draft, leaderKey: string, partitions: number) {
    this.term = leaderKey.slice(0, 8);
    this.#state = state;
    this.#draft = draft;
    this.#leaderKey = leaderKey;
    this.#partitions = partitions;
    this.#entries = [
      ...clusterKeyEntries(state),
      ...Array.from(state.revokedTokens, (name) => entry("REVOKED_TOKEN", name)),
      ...Array.from(state.revokedUsers, ([name, atMs]) => entry("REVOKED_USER", name, atMs)),
      ...Array.from(state.revokedNodeKeys, (name) => entry("REVOKED_NODE_KEY", name)),
      // No leader logs a redaction, so the list gets it from the state at the start of the next term.
      ...Array.from(state.redactedLives.values(), redactionEntry),
    ];
    this.#wantEverywhere(0);
  }

  /** Takes each event once the state has it. */
  note(event: Event): void {
    const before = this.#entries.length;
    if (event.type === "ClusterKeyTrusted") {
      this.#entries.push(...clusterKeyEntries(this.#state));
    } else if (event.type === "TokensRevoked") {
      const { tokenId, user } = event;
      this.#entries.push(
        tokenId ? entry("REVOKED_TOKEN", tokenId) : entry("REVOKED_USER", user ?? "", this.#state.timeMs),
      );
    } else if (event.type === "NodeRevoked" && event.key !== null) {
      this.#entries.push(entry("REVOKED_NODE_KEY", event.key));
    }
    if (this.#entries.length > before) this.#wantEverywhere(before);
  }

  /** How many entries a node has that read that many in that term, or null if it has them all. */
  shortfall(term: string, entries: number): number | null {
    if (term !== this.term) return 0;
    return entries === this.#entries.length ? null : Math.max(0, Math.min(entries, this.#entries.length));
  }

  want(partition: number, after: number): void {
    this.#wanted.set(partition, Math.min(after, this.#wanted.get(partition) ?? after));
  }

  /** Adds what is wanted to the batch's output. A partition that rests is served at a later step. */
  send(): void {
    const { clockMs } = this.#draft;
    const total = this.#entries.length;
    for (const [partition, from] of this.#wanted) {
      if (clockMs < (this.#restsUntilMs.get(partition) ?? -Infinity)) continue;
      this.#wanted.delete(partition);
      this.#restsUntilMs.set(partition, clockMs + Math.floor((total - from) * restMsPerEntry));
      const heading = { type: "Bulletin", term: this.term, leaderKey: this.#leaderKey, total } as const;
      for (let after = from; after < total; after += entriesPerBulletin) {
        const entries = this.#entries.slice(after, after + entriesPerBulletin);
        tellNodes(this.#draft, partition, { ...heading, after, entries });
      }
    }
  }

  #wantEverywhere(after: number): void {
    for (let partition = 0; partition < this.#partitions; partition++) this.want(partition, after);
  }
}

function clusterKeyEntries({ clusterKeys }: State): TrustEntry[] {
  return Array.from(clusterKeys, ([name, untilMs]) => entry("CLUSTER_KEY", name, untilMs));
}

function redactionEntry({ application, openedAtMs }: RedactedLife): TrustEntry {
  return entry("REDACTED_APPLICATION", application, openedAtMs);
}

function entry(kind: TrustEntry["kind"], name: string, atMs: number | null = null): TrustEntry {
  return { kind, name, atMs };
}
