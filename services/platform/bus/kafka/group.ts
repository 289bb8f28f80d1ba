import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../../core/errors.js";
import type { Subscription } from "../bus.js";
import { createLifetime } from "../lifetime.js";
import type { Cluster } from "./cluster.js";
import { codeOf, deniedError, errorCodes, mayPass } from "./errors.js";
import { requests } from "./kafkajs.js";
import { answerTimeoutMs, Links } from "./links.js";
import { defaultSessionTimeoutMs } from "./options.js";

/** A member hears of a change only in the answer to a heartbeat, so this bounds a hand-over. */
const heartbeatMs = 250;
const leaveTimeoutMs = 1_000;

/** What a group is for. Members trade only lists of whole numbers. */
export interface Purpose {
  /** Names the rule. Members that give different names cannot be in one group. */
  readonly protocol: string;
  /** What this member tells the one that deals. */
  claim(): readonly number[];
  /** Gives a hand for each claim. Members keep their order from one deal to the next. */
  deal(claims: readonly (readonly number[])[]): (readonly number[])[];
  /** This member's hand. It may be told the same again. */
  hold(hand: readonly number[], generation: number): void;
  /** The group may have gone on without this member. */
  lapse(): void;
}

/** Membership of a Kafka group, which is used for nothing else: no message is read through it. */
export class Membership implements Subscription {
  private readonly lifetime = createLifetime();
  readonly done = this.lifetime.done;
  private readonly cluster: Cluster;
  private readonly links: Links;
  private readonly groupId: string;
  private readonly purpose: Purpose;
  private readonly sessionMs: number;
  private readonly ending = new AbortController();
  private left: Promise<void> | null = null;
  private coordinator: string | null = null;
  private memberId = "";
  /** Null while this member has to join. */
  private dealt: { readonly generation: number; readonly hand: readonly number[] } | null = null;
  private lease: NodeJS.Timeout | undefined;

  constructor(cluster: Cluster, groupId: string, purpose: Purpose) {
    this.cluster = cluster;
    this.links = new Links(cluster.options);
    this.groupId = groupId;
    this.purpose = purpose;
    this.sessionMs = cluster.options.sessionTimeoutMs ?? defaultSessionTimeoutMs;
    this.run().catch((error) => {
      if (this.ending.signal.aborted) return;
      this.lifetime.fail(error);
      void this.close();
    });
  }

  close(): Promise<void> {
    this.left ??= this.leave();
    return this.left;
  }

  private async run(): Promise<void> {
    const { signal } = this.ending;
    for (let failures = 0; !signal.aborted; ) {
      try {
        await this.speak();
        failures = 0;
      } catch (error) {
        if (signal.aborted || this.adjustTo(error)) continue;
        this.cluster.suspect(this.coordinator);
        this.coordinator = null;
        await this.cluster.backOff(failures++, error);
        continue;
      }
      if (signal.aborted || this.dealt === null) continue;
      this.renewLease(this.sessionMs);
      this.purpose.hold(this.dealt.hand, this.dealt.generation);
      await sleep(heartbeatMs, undefined, { signal });
    }
  }

  private async speak(): Promise<void> {
    const { groupId, memberId } = this;
    if (this.coordinator === null) {
      const { coordinator } = await this.cluster.askAny(requests.findCoordinator({ groupId }));
      this.coordinator = `${coordinator.host}:${coordinator.port}`;
    }
    if (this.dealt === null) return this.join(this.coordinator);
    const beat = { groupId, memberId, groupGenerationId: this.dealt.generation, groupInstanceId: null };
    await this.links.ask(this.coordinator, requests.heartbeat(beat), this.sessionMs);
  }

  private async join(coordinator: string): Promise<void> {
    const { groupId, memberId, purpose, sessionMs } = this;
    const joining = requests.joinGroup({
      groupId,
      memberId,
      sessionTimeout: sessionMs,
      rebalanceTimeout: sessionMs,
      protocolType: "heddle",
      groupProtocols: [{ name: purpose.protocol, metadata: pack(purpose.claim()) }],
    });
    const { generationId, members } = await this.links.ask(coordinator, joining, sessionMs + answerTimeoutMs);
    // Only the member that is to deal is told of the members.
    members.sort((a, b) => (a.memberId < b.memberId ? -1 : 1));
    const hands = members.length === 0 ? [] : purpose.deal(members.map((member) => unpack(member.memberMetadata)));
    const groupAssignment = members.map((member, at) => ({
      memberId: member.memberId,
      memberAssignment: pack(hands[at] ?? []),
    }));
    const syncing = requests.syncGroup({ groupId, memberId, generationId, groupAssignment });
    const { memberAssignment } = await this.links.ask(coordinator, syncing, sessionMs + answerTimeoutMs);
    this.dealt = { generation: generationId, hand: unpack(memberAssignment) };
  }

  /** True if the error is a step of the group protocol, false if it is worth a wait. Throws any other. */
  private adjustTo(error: unknown): boolean {
    switch (codeOf(error)) {
      case errorCodes.memberIdRequired:
        this.memberId = (error as { memberId: string }).memberId;
        return true;
      case errorCodes.rebalanceInProgress:
        // The join can wait a whole session for a dead member, and this member keeps its place meanwhile.
        this.renewLease(2 * this.sessionMs);
        this.dealt = null;
        return true;
      case errorCodes.illegalGeneration:
        this.dealt = null;
        return true;
      case errorCodes.unknownMember:
        this.memberId = "";
        this.dealt = null;
        this.purpose.lapse();
        return true;
      case errorCodes.groupDenied:
        throw deniedError(`join the group ${this.groupId}`);
      case errorCodes.invalidSessionTimeout:
        throw new InputError(
          `the brokers do not allow a session of ${this.sessionMs} ms. Give a --session-timeout-ms between their ` +
            "group.min.session.timeout.ms and group.max.session.timeout.ms.",
        );
      default:
        if (mayPass(error)) return false;
        throw error;
    }
  }

  /** A member that is cut off must notice by itself, or it would contend with its successor for ever. */
  private renewLease(durationMs: number): void {
    clearTimeout(this.lease);
    this.lease = setTimeout(() => {
      try {
        this.purpose.lapse();
      } catch (error) {
        this.lifetime.fail(error);
        void this.close();
      }
    }, durationMs);
  }

  private async leave(): Promise<void> {
    this.ending.abort();
    clearTimeout(this.lease);
    this.links.close();
    const { groupId, memberId, coordinator } = this;
    if (coordinator !== null && memberId !== "") {
      // On a new connection, because a join may have been waiting on the old one.
      const links = new Links(this.cluster.options);
      const leaving = requests.leaveGroup({ groupId, memberId, groupInstanceId: null });
      // If this fails, the session's end does the same a little later.
      await links.ask(coordinator, leaving, leaveTimeoutMs).catch(() => {});
      links.close();
    }
    this.lifetime.finish();
  }
}

function pack(numbers: readonly number[]): Buffer {
  return Buffer.from(JSON.stringify(numbers));
}

function unpack(bytes: Buffer): number[] {
  return JSON.parse(bytes.toString());
}
