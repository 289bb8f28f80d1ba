import { HttpError } from "../http-error.js";
import type { ParseTask } from "./worker.js";

export interface Parser {
  parse(task: ParseTask): Promise<unknown>;
  stop(): Promise<void>;
}

interface Waiting {
  readonly task: ParseTask;
  readonly sinceMs: number;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const longestWaitBehindRefusalMs = 250;

/**
 * Shares a few parsers among users. Users take turns, and each has at most one parser at a time, so one user's bodies
 * never keep another's waiting.
 */
export class ParserPool {
  /** Used as a stack, so that the parser that is already warm goes first. */
  readonly #free: Parser[];
  /** In the order of the users' turns. A user is listed while a body of theirs waits or is parsed. */
  readonly #queues = new Map<string, Waiting[]>();
  readonly #running = new Map<string, Promise<void>>();

  constructor(parsers: readonly Parser[]) {
    this.#free = [...parsers];
  }

  parse(user: string, task: ParseTask): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const queue = this.#queues.get(user) ?? [];
      this.#queues.set(user, queue);
      queue.push({ task, sinceMs: performance.now(), resolve, reject });
      this.#dispatch();
    });
  }

  async close(): Promise<void> {
    const waiting = [...this.#queues.values()].flatMap((queue) => queue.splice(0));
    for (const { reject } of waiting) reject(new HttpError("UNAVAILABLE", "the server is stopping. Repeat the call."));
    await Promise.all(this.#running.values());
    await Promise.all(this.#free.map((parser) => parser.stop()));
  }

  #dispatch(): void {
    for (const [user, queue] of this.#queues) {
      const [next] = queue;
      if (!next || this.#running.has(user)) continue;
      const parser = this.#free.pop();
      if (!parser) return;
      queue.shift();
      const turn = parser.parse(next.task).then(next.resolve, (error: unknown) => {
        next.reject(error);
        shedOverdue(queue);
      });
      this.#running.set(
        user,
        turn.then(() => this.#endTurn(user, queue, parser)),
      );
    }
  }

  #endTurn(user: string, queue: Waiting[], parser: Parser): void {
    this.#running.delete(user);
    this.#free.push(parser);
    this.#queues.delete(user);
    if (queue.length > 0) this.#queues.set(user, queue);
    this.#dispatch();
  }
}

/** Bodies wait as long as it takes behind their sender's correct ones, but a pile of wrong ones is not worked off. */
function shedOverdue(queue: Waiting[]): void {
  const overdue = queue.filter(({ sinceMs }) => performance.now() - sinceMs > longestWaitBehindRefusalMs);
  for (const { reject } of queue.splice(0, overdue.length)) {
    reject(new HttpError("UNAVAILABLE", "this body waited behind another of yours that was refused. Repeat the call."));
  }
}
