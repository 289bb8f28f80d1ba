import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../../core/errors.js";
import type { Subscription } from "../bus.js";
import { createLifetime } from "../lifetime.js";
import type { Cluster } from "./cluster.js";
import { ConnectionPool, requestTimeoutMs } from "./connection-pool.js";
import { codeOf, deniedError, errorCodes, isRetriable } from "./errors.js";
import { requests } from "./kafkajs.js";
import { allocatorsGroup, defaultSessionTimeoutMs } from "./options.js";

/** A member hears of a change only in the answer to a heartbeat, so this bounds a hand-over. */
const heartbeatMs = 250;
const leaveTimeoutMs = 1_000;

/** Members that give different names cannot be in one group. */
const protocol = "sharing-1";

type Listener = (partitions: readonly number[]) => void;

/**
 * A member of the allocators' group, which deals out partitions round-robin. No message is read through it. A member
 * keeps its partitions when its session is lost: two allocators on one partition only get proposals refused, whereas
 * none would leave its applications waiting.
 */
export class GroupMember implements Subscription {
  readonly #lifetime = createLifetime();
  readonly done = this.#lifetime.done;
  readonly #cluster: Cluster;
  readonly #pool: ConnectionPool;
  readonly #groupId: string;
  readonly #partitions: readonly number[];
  readonly #onChange: Listener;
  readonly #sessionMs: number;
  readonly #ending = new AbortController();
  #left: Promise<void> | null = null;
  #coordinator: string | null = null;
  #memberId = "";
  /** Null while this member has to join. */
  #assigned: { readonly generation: number; readonly assignment: readonly number[] } | null = null;
  #owned: readonly number[] = [];

  constructor(cluster: Cluster, partitionCount: number, onChange: Listener) {
    this.#cluster = cluster;
    this.#pool = new ConnectionPool(cluster.options);
    this.#groupId = cluster.options.prefix + allocatorsGroup;
    this.#partitions = Array.from({ length: partitionCount }, (_, partition) => partition);
    this.#onChange = onChange;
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
      const { assignment } = this.#assigned;
      if (assignment.join() !== this.#owned.join()) this.#onChange(assignment);
      this.#owned = assignment;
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
    const [groupId, memberId, sessionMs] = [this.#groupId, this.#memberId, this.#sessionMs];
    const joining = requests.joinGroup({
      groupId,
      memberId,
      sessionTimeout: sessionMs,
      rebalanceTimeout: sessionMs,
      protocolType: "heddle",
      groupProtocols: [{ name: protocol, metadata: encodeNumbers([]) }],
    });
    const { generationId, members } = await this.#pool.send(coordinator, joining, sessionMs + requestTimeoutMs);
    // Only the group's leader is given the list of members.
    members.sort((a, b) => (a.memberId < b.memberId ? -1 : 1));
    const groupAssignment = members.map((member, at) => ({
      memberId: member.memberId,
      memberAssignment: encodeNumbers(this.#partitions.filter((partition) => partition % members.length === at)),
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
      case errorCodes.illegalGeneration:
        this.#assigned = null;
        return true;
      case errorCodes.unknownMember:
        this.#memberId = "";
        this.#assigned = null;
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

  async #leave(): Promise<void> {
    this.#ending.abort();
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
