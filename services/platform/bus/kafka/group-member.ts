import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../../core/errors.js";
import type { Subscription } from "../bus.js";
import { createLifetime } from "../lifetime.js";
import type { Cluster } from "./cluster.js";
import { ConnectionPool, requestTimeoutMs } from "./connection-pool.js";
import { codeOf, deniedError, errorCodes, isRetriable } from "./errors.js";
import { requests } from "./kafkajs.js";
import { defaultSessionTimeoutMs } from "./options.js";

/** A member hears of a change only in the answer to a heartbeat, so this bounds a hand-over. */
const heartbeatMs = 250;
const leaveTimeoutMs = 1_000;

/** A group's assignment strategy and its listener. Member metadata and assignments are both lists of whole numbers. */
export interface Assignor {
  /** The protocol's name. Members that give different names cannot be in one group. */
  readonly protocol: string;
  /** What this member tells the group's leader when it joins. */
  memberMetadata(): readonly number[];
  /** Runs on the group's leader, and gives one assignment for each member. They come sorted by member id. */
  assign(members: readonly (readonly number[])[]): (readonly number[])[];
  /** This member's assignment. It is repeated after each heartbeat. */
  onAssigned(assignment: readonly number[], generation: number): void;
  /** The session may have expired, so the group may have rebalanced without this member. */
  onLost(): void;
}

/** A member of a Kafka group, which is used for nothing else: no message is read through it. */
export class GroupMember implements Subscription {
  readonly #lifetime = createLifetime();
  readonly done = this.#lifetime.done;
  readonly #cluster: Cluster;
  readonly #pool: ConnectionPool;
  readonly #groupId: string;
  readonly #assignor: Assignor;
  readonly #sessionMs: number;
  readonly #ending = new AbortController();
  #left: Promise<void> | null = null;
  #coordinator: string | null = null;
  #memberId = "";
  /** Null while this member has to join. */
  #assigned: { readonly generation: number; readonly assignment: readonly number[] } | null = null;
  #sessionTimer: NodeJS.Timeout | undefined;

  constructor(cluster: Cluster, groupId: string, assignor: Assignor) {
    this.#cluster = cluster;
    this.#pool = new ConnectionPool(cluster.options);
    this.#groupId = groupId;
    this.#assignor = assignor;
    this.#sessionMs = cluster.options.sessionTimeoutMs ?? defaultSessionTimeoutMs;
    this.#run().catch((error) => {
      if (this.#ending.signal.aborted) return;
      this.#lifetime.fail(error);
      void this.close();
    });
  }

  close(): Promise<void> {
    this.#left ??= this.#leave();
    return this.#left;
  }

  async #run(): Promise<void> {
    const { signal } = this.#ending;
    while (!signal.aborted) {
      await this.#cluster.retryForever(() => this.#step());
      if (signal.aborted || this.#assigned === null) continue;
      this.#renewSession(this.#sessionMs);
      this.#assignor.onAssigned(this.#assigned.assignment, this.#assigned.generation);
      await sleep(heartbeatMs, undefined, { signal });
    }
  }

  /** Takes the next step of the group protocol. After a failure the coordinator is looked up again. */
  async #step(): Promise<void> {
    const { signal } = this.#ending;
    try {
      if (!signal.aborted) await this.#joinOrHeartbeat();
    } catch (error) {
      if (signal.aborted || this.#handleProtocolError(error)) return;
      this.#cluster.avoidBroker(this.#coordinator);
      this.#coordinator = null;
      throw error;
    }
  }

  async #joinOrHeartbeat(): Promise<void> {
    const [groupId, memberId] = [this.#groupId, this.#memberId];
    if (this.#coordinator === null) {
      const { coordinator } = await this.#cluster.sendToAny(requests.findCoordinator({ groupId }));
      this.#coordinator = `${coordinator.host}:${coordinator.port}`;
    }
    if (this.#assigned === null) return this.#join(this.#coordinator);
    const heartbeat = { groupId, memberId, groupGenerationId: this.#assigned.generation, groupInstanceId: null };
    await this.#pool.send(this.#coordinator, requests.heartbeat(heartbeat), this.#sessionMs);
  }

  async #join(coordinator: string): Promise<void> {
    const [groupId, memberId, assignor, sessionMs] = [this.#groupId, this.#memberId, this.#assignor, this.#sessionMs];
    const joining = requests.joinGroup({
      groupId,
      memberId,
      sessionTimeout: sessionMs,
      rebalanceTimeout: sessionMs,
      protocolType: "heddle",
      groupProtocols: [{ name: assignor.protocol, metadata: encodeNumbers(assignor.memberMetadata()) }],
    });
    const { generationId, members } = await this.#pool.send(coordinator, joining, sessionMs + requestTimeoutMs);
    // Only the group's leader is given the list of members.
    members.sort((a, b) => (a.memberId < b.memberId ? -1 : 1));
    const assignments =
      members.length === 0 ? [] : assignor.assign(members.map((member) => decodeNumbers(member.memberMetadata)));
    const groupAssignment = members.map((member, at) => ({
      memberId: member.memberId,
      memberAssignment: encodeNumbers(assignments[at] ?? []),
    }));
    const syncing = requests.syncGroup({ groupId, memberId, generationId, groupAssignment });
    const { memberAssignment } = await this.#pool.send(coordinator, syncing, sessionMs + requestTimeoutMs);
    this.#assigned = { generation: generationId, assignment: decodeNumbers(memberAssignment) };
  }

  /**
   * Handles an error that is a normal step of the group protocol, and returns true. False if it is retriable. Throws
   * any other.
   */
  #handleProtocolError(error: unknown): boolean {
    switch (codeOf(error)) {
      case errorCodes.memberIdRequired:
        this.#memberId = (error as { memberId: string }).memberId;
        return true;
      case errorCodes.rebalanceInProgress:
        // The join can wait a whole session for a dead member, and this member keeps its place meanwhile.
        this.#renewSession(2 * this.#sessionMs);
        this.#assigned = null;
        return true;
      case errorCodes.illegalGeneration:
        this.#assigned = null;
        return true;
      case errorCodes.unknownMember:
        this.#memberId = "";
        this.#assigned = null;
        this.#assignor.onLost();
        return true;
      case errorCodes.groupDenied:
        throw deniedError(`join the group ${this.#groupId}`);
      case errorCodes.invalidSessionTimeout:
        throw new InputError(
          `the brokers do not allow a session of ${this.#sessionMs} ms. Give a --session-timeout-ms between their ` +
            "group.min.session.timeout.ms and group.max.session.timeout.ms.",
        );
      default:
        if (isRetriable(error)) return false;
        throw error;
    }
  }

  /**
   * A member that is cut off hears nothing from Kafka, so it times its own session. Else it would compete with its
   * successor.
   */
  #renewSession(durationMs: number): void {
    clearTimeout(this.#sessionTimer);
    this.#sessionTimer = setTimeout(() => {
      try {
        this.#assignor.onLost();
      } catch (error) {
        this.#lifetime.fail(error);
        void this.close();
      }
    }, durationMs);
  }

  async #leave(): Promise<void> {
    this.#ending.abort();
    clearTimeout(this.#sessionTimer);
    this.#pool.close();
    const [groupId, memberId, coordinator] = [this.#groupId, this.#memberId, this.#coordinator];
    if (coordinator !== null && memberId !== "") {
      // On a new connection, because a join may have been waiting on the old one.
      const pool = new ConnectionPool(this.#cluster.options);
      const leaving = requests.leaveGroup({ groupId, memberId, groupInstanceId: null });
      // If this fails, the session's end does the same a little later.
      await pool.send(coordinator, leaving, leaveTimeoutMs).catch(() => {});
      pool.close();
    }
    this.#lifetime.finish();
  }
}

function encodeNumbers(numbers: readonly number[]): Buffer {
  return Buffer.from(JSON.stringify(numbers));
}

function decodeNumbers(bytes: Buffer): number[] {
  return JSON.parse(bytes.toString());
}
