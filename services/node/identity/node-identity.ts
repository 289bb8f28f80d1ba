import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MessageKey, seedBytes } from "../../auth/key-pair.js";
import { reusing } from "../../auth/reuse.js";
import { type ApplicationLife, issueContainerToken, issueJoinToken, issueNodeToken } from "../../auth/tokens.js";
import type { Trust } from "../../auth/trust.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Denial } from "../../core/messages.generated.js";
import { HttpError } from "../../http/http-error.js";
import type { Bus } from "../../platform/bus/bus.js";
import { unreadableReporter } from "../../platform/codec/unreadable.js";
import type { Agent } from "../agent/agent.js";
import type { NodeOptions } from "../node-options.js";
import { BulletinBoard, type Known, type Posted } from "./bulletin-board.js";
import { SignedLink } from "./signed-link.js";

export class NodeRevokedError extends InputError {}

export interface NodeIdentityOptions
  extends Pick<NodeOptions, "name" | "bus" | "key" | "joinToken" | "log" | "metrics"> {
  /** Only the agent's account may read it. */
  readonly folder: string;
  agent(): Pick<Agent, "joined" | "containers"> | undefined;
  /** The cluster will not have this node. */
  onRefused(error: InputError): void;
}

/** A node's own key, and what the node knows of other keys. Both are kept in its data folder. */
export class NodeIdentity {
  /** Signs what is sent through it. */
  readonly bus: Pick<Bus, "send" | "read" | "partitionCount">;
  readonly link: SignedLink;
  readonly trust: Trust;
  revoked = false;
  readonly #options: NodeIdentityOptions;
  readonly #key: MessageKey;
  readonly #board: BulletinBoard;
  readonly #reused = reusing();
  #lastDenial = "";

  static async open(options: NodeIdentityOptions): Promise<NodeIdentity> {
    const { name, key, joinToken = null } = options;
    // The cluster's key could make another at any time, so a short life would guard nothing.
    return new NodeIdentity(options, joinToken ?? (key ? await issueJoinToken(key, name, limits.durationMs) : null));
  }

  constructor(options: NodeIdentityOptions, joinToken: string | null) {
    const { name, bus, folder, agent } = options;
    this.#options = options;
    this.#key = new MessageKey(ownSecret(keyFileIn(folder)));
    this.#board = new BulletinBoard(this.#readPosted());
    this.link = new SignedLink({
      node: name,
      key: this.#key,
      board: this.#board,
      joinToken,
      joined: () => agent()?.joined ?? false,
      wallMs: Date.now,
      onPosted: (posted) => this.#writePosted(posted),
      onDenied: (denial) => this.#denied(denial),
      onUnreadable: unreadableReporter(options),
    });
    this.bus = {
      send: (messages) => bus.send(this.link.seal(messages)),
      read: (sources, handler) => bus.read(sources, handler),
      partitionCount: (topic) => bus.partitionCount(topic),
    };
    this.trust = {
      node: name,
      ownKey: options.key ?? null,
      known: () => {
        if (this.#board.known !== null) return this.#board.known;
        throw new HttpError("UNAVAILABLE", "this node has not heard from a committer yet, and cannot check tokens");
      },
      keyOfNode: (node) => (node === name ? this.#key.publicKey : undefined),
      lifeOf: (application) => this.#lifeOf(application),
    };
  }

  /** Whether it can check tokens. */
  get informed(): boolean {
    return this.#board.known !== null;
  }

  /** As in `Known`. It is another map whenever the node has been told more. */
  get redacted(): Known["redacted"] | null {
    return this.#board.known?.redacted ?? null;
  }

  containerToken(life: ApplicationLife): Promise<string> {
    const issue = (): Promise<string> => issueContainerToken(this.#options.name, this.#key.signing, life);
    return this.#reused(`${life.application} ${life.openedAtMs}`, issue);
  }

  nodeToken(life: ApplicationLife): Promise<string> {
    const issue = (): Promise<string> => issueNodeToken(this.#options.name, this.#key.signing, life);
    return this.#reused(`node ${life.application} ${life.openedAtMs}`, issue);
  }

  #lifeOf(application: string): ApplicationLife | undefined {
    let life: ApplicationLife | undefined;
    for (const { order } of this.#options.agent()?.containers.values() ?? []) {
      if (order.application === application && order.openedAtMs >= (life?.openedAtMs ?? 0)) life = order;
    }
    return life;
  }

  #denied({ reason, message }: Denial): void {
    const { folder, log, onRefused } = this.#options;
    if (reason === "REVOKED") {
      this.revoked = true;
      onRefused(new NodeRevokedError(`${message}. To join anew, delete ${keyFileIn(folder)} and give a new token.`));
    } else if (reason === "BAD_TOKEN") {
      onRefused(new InputError(`the node cannot join: ${message}`));
    } else if (message !== this.#lastDenial) {
      log.warn(`the node cannot join yet: ${message}`);
    }
    this.#lastDenial = message;
  }

  #readPosted(): Posted | null {
    try {
      return JSON.parse(readFileSync(join(this.#options.folder, "trust.json"), "utf8"));
    } catch {
      // The next committer that hears the node sends it again.
      return null;
    }
  }

  #writePosted(posted: Posted): void {
    try {
      writeWhole(join(this.#options.folder, "trust.json"), JSON.stringify(posted));
    } catch (error) {
      this.#options.log.warn({ err: error }, "could not save the cluster's keys and revocations");
    }
  }
}

export function keyFileIn(stateFolder: string): string {
  return join(stateFolder, "node-key");
}

function ownSecret(path: string): Buffer {
  if (!existsSync(path)) writeWhole(path, `${randomBytes(seedBytes).toString("base64url")}\n`);
  const secret = Buffer.from(readFileSync(path, "utf8"), "base64url");
  if (secret.length !== seedBytes) throw new InputError(`${path} is not a node's key. Delete it, and join anew.`);
  return secret;
}

function writeWhole(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}
