import { randomUUID } from "node:crypto";
import type { NotGranted } from "../api/types.js";
import type { ApplicationSettings, Notice, OpenRequest, Outcome, Register } from "../core/messages.generated.js";
import type { Connection, Link } from "./connection.js";
import { type Deferred, defer } from "./deferred.js";
import { ClosedError, HeddleError } from "./errors.js";
import type { Container } from "./holdings.js";
import { connectFromEnvironment } from "./http-connection.js";
import { NoticeQueue } from "./notice-queue.js";
import { MasterProtocol } from "./protocol.js";
import { type Changes, completeSettings, type LaunchInput, type RequestInput } from "./requests.js";

export interface MasterOptions extends Partial<ApplicationSettings> {
  /** Register the same id again to take over after a restart. By default HEDDLE_APPLICATION, or else a new id. */
  readonly application?: string;
  /** By default the node's proxy in a container, and otherwise the gateway at HEDDLE_URL with HEDDLE_TOKEN. */
  readonly connection?: Connection;
  /** The application ends after this much silence from its master. By default ten minutes. */
  readonly timeoutMs?: number;
  /** How long to try to register. By default a minute. Once registered, a master tries for ever. */
  readonly registerTimeoutMs?: number;
  /** Hears of failures that the master rides out by itself. */
  readonly onTrouble?: (error: Error) => void;
}

export interface CallResult {
  /** What a node's proxy could not grant itself, and why. The centre will place these. */
  readonly notGranted: readonly NotGranted[];
}

const tickMs = 125;
const mostUnansweredCalls = 100_000;
const allGranted: CallResult = { notGranted: [] };

/**
 * Runs one attempt of an application. Calls take effect in the order they are made, once each, and need not wait for
 * one another. A call's promise resolves when it is in the log, or when the node's proxy has dealt with it.
 */
export class Master {
  readonly application: string;
  readonly #protocol: MasterProtocol;
  readonly #link: Link;
  readonly #timer: NodeJS.Timeout;
  readonly #queue: NoticeQueue;
  readonly #registered = defer<void>();
  readonly #ending = defer<HeddleError>();
  readonly #calls = new Map<number, Deferred<CallResult>>();
  #openRequests: readonly OpenRequest[] = [];
  #end: HeddleError | null = null;
  #lastTrouble = "";

  /** Opens the application, or takes it over and fences the attempt before. */
  static async register(options: MasterOptions = {}): Promise<Master> {
    const master = new Master(options);
    const timer = setTimeout(() => {
      const cause = master.#lastTrouble || "no committer answered";
      master.#protocol.end(new HeddleError("UNAVAILABLE", `could not register in time: ${cause}`));
    }, options.registerTimeoutMs ?? 60_000);
    await master.#registered.promise.finally(() => clearTimeout(timer));
    return master;
  }

  private constructor(options: MasterOptions) {
    this.application = options.application ?? (process.env.HEDDLE_APPLICATION || `master-${randomUUID()}`);
    const register: Register = {
      type: "Register",
      nonce: randomUUID(),
      sentAtMs: Date.now(),
      settings: completeSettings(options),
      timeoutMs: options.timeoutMs ?? 600_000,
    };
    const protocol = new MasterProtocol(register, {
      send: (call) => this.#link.send(call),
      registered: ({ requests }) => {
        this.#openRequests = requests;
        this.#registered.resolve();
      },
      notice: (notice, number) => this.#queue.add(notice, number),
      accepted: (sequence, notGranted) =>
        this.#take(sequence)?.resolve(notGranted.length ? { notGranted } : allGranted),
      refused: (sequence, error) => this.#take(sequence)?.reject(error),
      ended: (error) => this.#ended(error),
    });
    this.#protocol = protocol;
    this.#queue = new NoticeQueue((number) => protocol.handled(number));
    this.#link = (options.connection ?? connectFromEnvironment(process.env)).link(this.application, {
      cursor: () => ({ attempt: protocol.attempt, after: protocol.position, received: protocol.received }),
      receive: (reply) => protocol.receive(reply, performance.now()),
      local: (sequence, outcome) => protocol.local(sequence, outcome),
      unsendable: (call, error) => protocol.unsendable(call, error),
      fail: (error) => protocol.end(error),
      trouble: (error) => {
        this.#lastTrouble = error.message;
        options.onTrouble?.(error);
      },
    });
    this.#timer = setInterval(() => protocol.tick(performance.now()), tickMs);
    protocol.tick(performance.now());
  }

  /** 1 for the master that opened the application. */
  get attempt(): number {
    return this.#protocol.attempt;
  }

  /** What the application holds now, by id, including what earlier attempts were granted. */
  get containers(): ReadonlyMap<number, Container> {
    return this.#protocol.holdings.containers;
  }

  /** What earlier attempts had asked for and not been granted when this one registered. */
  get inheritedRequests(): readonly OpenRequest[] {
    return this.#openRequests;
  }

  /**
   * What happens to the application, in order and once each. A notice is acknowledged when the loop moves on from it;
   * a later attempt gets the others again. The loop ends with the application or with `detach`, and throws a
   * `FencedError` if another attempt takes over. After a `break`, a new loop carries on from the next notice.
   */
  notices(): AsyncIterableIterator<Notice> {
    return this.#queue.iterate();
  }

  /** Instead of `notices`: calls the handler with each notice as it comes, and acknowledges it on return. */
  onNotice(handler: (notice: Notice) => void): void {
    this.#queue.listen(handler);
  }

  /** Resolves with why this master has stopped: a `ClosedError`, a `FencedError`, or another such as DETACHED. */
  get stopped(): Promise<HeddleError> {
    return this.#ending.promise;
  }

  allocate(changes: Changes): Promise<CallResult> {
    if (this.#end) return quiet(Promise.reject(this.#end));
    if (this.#calls.size >= mostUnansweredCalls) {
      return Promise.reject(new HeddleError("UNAVAILABLE", `${mostUnansweredCalls} calls are still unanswered`));
    }
    const result = defer<CallResult>();
    this.#calls.set(this.#protocol.allocate(changes, performance.now()), result);
    return result.promise;
  }

  ask(...requests: RequestInput[]): Promise<CallResult> {
    return this.allocate({ requests });
  }

  adjust(request: string, by: number): Promise<CallResult> {
    return this.allocate({ adjust: [{ request, by }] });
  }

  cancel(...requests: string[]): Promise<CallResult> {
    return this.allocate({ cancel: requests });
  }

  launch(container: number, launch: LaunchInput): Promise<CallResult> {
    return this.allocate({ launch: [{ container, launch }] });
  }

  release(...containers: number[]): Promise<CallResult> {
    return this.allocate({ release: containers });
  }

  promote(...containers: number[]): Promise<CallResult> {
    return this.allocate({ promote: containers });
  }

  demote(...containers: number[]): Promise<CallResult> {
    return this.allocate({ demote: containers });
  }

  avoid(...nodes: string[]): Promise<CallResult> {
    return this.allocate({ avoid: nodes });
  }

  unavoid(...nodes: string[]): Promise<CallResult> {
    return this.allocate({ unavoid: nodes });
  }

  /** Ends the application after the calls made so far, and stops its containers. It may have ended otherwise first. */
  async finish({ succeeded = true, message = "" }: { succeeded?: boolean; message?: string } = {}): Promise<Outcome> {
    this.#protocol.finish(succeeded, message, performance.now());
    const end = await this.#ending.promise;
    if (end instanceof ClosedError) return end.outcome;
    throw end;
  }

  /** Stops this master and leaves the application running, for another attempt to take over before its timeout. */
  detach(): void {
    this.#protocol.end(new HeddleError("DETACHED", "this master was detached"));
  }

  #take(sequence: number): Deferred<CallResult> | undefined {
    const result = this.#calls.get(sequence);
    this.#calls.delete(sequence);
    return result;
  }

  #ended(error: HeddleError): void {
    this.#end = error;
    clearInterval(this.#timer);
    this.#link.close();
    this.#registered.reject(error);
    for (const result of this.#calls.values()) {
      quiet(result.promise);
      result.reject(error);
    }
    this.#calls.clear();
    this.#queue.end(error instanceof ClosedError || error.reason === "DETACHED" ? null : error);
    this.#ending.resolve(error);
  }
}

/** The end of a master is reported by its notices. A call that nobody awaits need not crash the process with it too. */
function quiet<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
