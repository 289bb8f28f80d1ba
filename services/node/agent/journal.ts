import { appendFileSync, closeSync, fdatasyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { InputError } from "../../core/errors.js";
import { fromJson } from "../../platform/codec/from-json.js";
import { readIfThere } from "../machine/processes.js";
import type { Entry } from "./agent-state.js";

const version = 1;
const closedLine = '"closed"';
const retryMs = 1_000;
const leastBytesToCompact = 4 * 2 ** 20;
/** To drop what has ended, it is written anew at most this often, and at most at this rate. */
const dropIntervalMs = 1_000;
const droppingBytesPerMs = 1_000;

export interface JournalOwner {
  readonly node: string;
  /** Empty where the system has none. */
  readonly bootId: string;
}

export interface Recovered {
  readonly entries: Entry[];
  /** Why the journal was set aside, if it was. The node then joins as a new incarnation. */
  readonly problem: string | null;
}

/**
 * Reads what an earlier agent recorded. Records are not flushed one by one: they need only outlive the agent, since
 * no container outlives the machine. So after a crash of the machine the tail may be missing, and to go on from there
 * could start a process twice. Such a journal is not used.
 */
export function readJournal(path: string, owner: JournalOwner): Recovered {
  // What follows the last line end was never complete, so nothing was done on the strength of it.
  const [first, ...lines] = readIfThere(path).split("\n").slice(0, -1);
  if (first === undefined) return { entries: [], problem: null };
  try {
    const header: JournalOwner & { version: number } = JSON.parse(first);
    if (header.version > version) throw new InputError(`${path} was written by a newer Heddle`);
    if (header.node !== owner.node) {
      throw new InputError(`this data folder belongs to the node ${header.node}. Use that name, or another folder.`);
    }
    const closed = lines.at(-1) === closedLine;
    if (closed) lines.pop();
    if (!closed && header.bootId !== owner.bootId) return { entries: [], problem: "the machine stopped abruptly" };
    return { entries: lines.flatMap((line): Entry[] => JSON.parse(line)).map(resolverFor(path)), problem: null };
  } catch (error) {
    if (error instanceof InputError) throw error;
    return { entries: [], problem: "it is damaged" };
  }
}

/** An earlier agent wrote the orders and reports in its own schemas, so the fields added since get their defaults. */
function resolverFor(path: string): (entry: Entry) => Entry {
  const resolve = <T>(typeName: string, value: T): T => {
    try {
      return fromJson<T>(typeName, value);
    } catch (cause) {
      throw new InputError(`${path} was written by a newer Heddle: ${(cause as Error).message}`, { cause });
    }
  };
  return (entry) => {
    switch (entry.type) {
      case "Taken":
        return { ...entry, order: resolve("StartOrder", entry.order) };
      case "Reported":
        return { ...entry, report: resolve(entry.report.type, entry.report) };
      case "Snapshot":
        return {
          ...entry,
          reports: entry.reports.map((report) => resolve(report.type, report)),
          containers: entry.containers.map((held) => ({
            ...held,
            order: resolve("StartOrder", held.order),
            size: resolve("Resources", held.size),
          })),
        };
      default:
        return entry;
    }
  };
}

/**
 * The agent's entries on disk: a header, then one line for each record. If it cannot be written, as on a full disk, it is
 * removed until it can, since one that lags could start a process twice. An agent that starts meanwhile joins anew.
 * An ended container's command and variables are dropped within seconds, whether or not it is ever redacted.
 */
export class Journal {
  readonly #path: string;
  readonly #owner: JournalOwner;
  readonly #snapshot: () => Entry;
  readonly #onFailure: (error: unknown) => void;
  #descriptor: number | null = null;
  #failedAtMs: number | null = null;
  #bytesLeft = 0;
  /** Whether it has entries about containers or reports that the agent no longer holds. */
  #holdsEnded = false;
  #droppableAtMs = 0;

  /** `snapshot` gives an entry that stands for all that were passed to `record`. `onFailure` may free some room. */
  constructor(
    path: string,
    owner: JournalOwner,
    snapshot: () => Entry,
    onFailure: (error: unknown) => void = () => {},
  ) {
    this.#onFailure = onFailure;
    this.#path = path;
    this.#owner = owner;
    this.#snapshot = snapshot;
  }

  record(entries: readonly Entry[]): void {
    this.#holdsEnded ||= entries.some(endsSomething);
    this.#attempt(() => this.#append(entries));
    this.#recreate();
  }

  /** Between the agent's steps: writes the journal anew, if it had to be removed or holds what has ended. */
  restore(): void {
    if (this.#descriptor !== null && this.#shouldDrop) this.#attempt(() => this.#drop());
    this.#recreate();
  }

  get #shouldDrop(): boolean {
    return this.#holdsEnded && performance.now() >= this.#droppableAtMs;
  }

  #attempt(write: () => void): void {
    if (this.#failedAtMs !== null) return;
    try {
      write();
    } catch (error) {
      this.#remove();
      this.#failedAtMs = Number.NEGATIVE_INFINITY;
      this.#onFailure(error);
    }
  }

  #recreate(): void {
    if (this.#failedAtMs === null || performance.now() - this.#failedAtMs < retryMs) return;
    try {
      this.#rewrite();
      this.#failedAtMs = null;
    } catch {
      this.#remove();
      this.#failedAtMs = performance.now();
    }
  }

  #remove(): void {
    this.close(false);
    for (const path of [this.#path, `${this.#path}.new`]) rmSync(path, { force: true });
  }

  #append(entries: readonly Entry[]): void {
    if (this.#descriptor === null || this.#bytesLeft < 0) {
      this.#rewrite();
      return;
    }
    if (this.#shouldDrop && this.#drop()) return;
    const line = `${JSON.stringify(entries)}\n`;
    appendFileSync(this.#descriptor, line);
    if (this.#owner.bootId === "") fdatasyncSync(this.#descriptor);
    this.#bytesLeft -= line.length;
  }

  /** With `whole`, the journal stays good when the machine restarts. */
  close(whole: boolean): void {
    if (whole && this.#descriptor !== null && this.#holdsEnded) this.#attempt(() => this.#drop());
    if (this.#descriptor === null) return;
    if (whole) {
      fdatasyncSync(this.#descriptor);
      this.#syncFolder();
      appendFileSync(this.#descriptor, `${closedLine}\n`);
      fdatasyncSync(this.#descriptor);
    }
    closeSync(this.#descriptor);
    this.#descriptor = null;
  }

  /** Gives false if there is no room for a second file. The present one is still good, so that is no failure. */
  #drop(): boolean {
    let text: string;
    try {
      text = this.#writeSuccessor();
    } catch {
      rmSync(`${this.#path}.new`, { force: true });
      this.#droppableAtMs = performance.now() + dropIntervalMs;
      return false;
    }
    this.#switchTo(text);
    return true;
  }

  #rewrite(): void {
    this.#switchTo(this.#writeSuccessor());
  }

  /** A journal that this agent has begun is not used after a crash of the machine, so its successors need no sync. */
  get #needsSync(): boolean {
    return this.#descriptor === null || this.#owner.bootId === "";
  }

  #syncFolder(): void {
    const folder = openSync(dirname(this.#path), "r");
    fdatasyncSync(folder);
    closeSync(folder);
  }

  #writeSuccessor(): string {
    const text = `${JSON.stringify({ version, ...this.#owner })}\n${JSON.stringify([this.#snapshot()])}\n`;
    writeFileSync(`${this.#path}.new`, text, { mode: 0o600, flush: this.#needsSync });
    return text;
  }

  #switchTo(text: string): void {
    renameSync(`${this.#path}.new`, this.#path);
    // The rename must be durable, or a crash could bring back a closed journal that has since been gone on from.
    if (this.#needsSync) this.#syncFolder();
    this.close(false);
    this.#descriptor = openSync(this.#path, "a");
    this.#bytesLeft = Math.max(leastBytesToCompact, 2 * text.length);
    this.#holdsEnded = false;
    this.#droppableAtMs = performance.now() + Math.max(dropIntervalMs, text.length / droppingBytesPerMs);
  }
}

/** A report of an end can quote the command, and is held until it is acknowledged or the node joins anew. */
function endsSomething(entry: Entry): boolean {
  return entry.type === "Reported"
    ? entry.report.type === "ProcessEnded"
    : entry.type === "Acknowledged" || entry.type === "Joined";
}
