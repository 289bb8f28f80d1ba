import { isDeepStrictEqual } from "node:util";
import type { Effects } from "../../services/core/evolve/effects.js";
import { beginBatch, endBatch, evolve } from "../../services/core/evolve/evolve.js";
import type { Answer, Batch, Event, Notice, Order, Reply } from "../../services/core/messages.generated.js";
import type { Amounts } from "../../services/core/model/amounts.js";
import { empty } from "../../services/core/model/amounts.js";
import { createState, type State } from "../../services/core/model/state.js";
import { poolsWithNodes } from "../../services/core/queues/pools.js";
import { sharesOf } from "../../services/core/queues/shares.js";
import { restoreState } from "../../services/core/snapshot/restore.js";
import { saveState } from "../../services/core/snapshot/save.js";
import type { Incoming } from "../../services/platform/bus/bus.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import type { StoredBatch } from "../../services/platform/store/store.js";
import { decodedOnce } from "./faulty-broker.js";
import { decodeReply } from "./framings.js";
import type { Process } from "./process.js";
import { check, type World } from "./world.js";

export const replyOf = decodedOnce(decodeReply);
export const assignmentsOf = decodedOnce(codecs.Assignments.decode);

export interface Logged {
  readonly batch: Batch;
  readonly hash: Buffer;
  readonly bytes: Buffer;
}

/** A state as text: what a snapshot keeps, and the counts that are derived from it. */
export interface StateDump {
  readonly records: string;
  readonly counts: string;
}

const dumpInterval = 48;

export function dumpState(state: State): StateDump {
  const plain = (...all: Amounts[]): unknown => all.map((own) => ({ ...own, named: [...(own.named ?? [])] }));
  const nodes = [...state.nodes.values()].map((node) => [
    plain(node.used, node.opportunistic),
    node.devices,
    node.queued,
  ]);
  const queues = poolsWithNodes(state).map((pool) =>
    [...state.queues.values()].map((queue) =>
      plain(pool.accounts.get(queue)?.used ?? empty, ...Object.values(sharesOf(state, { queue, pool }))),
    ),
  );
  const tags = [...state.tagCounters.values()]
    .flatMap((counters) => [...counters.values()].map(({ tag, namespace, total }) => `${tag} ${namespace} ${total}`))
    .sort();
  return { records: JSON.stringify([...saveState(state)]), counts: JSON.stringify([nodes, queues, tags]) };
}

/**
 * The test oracle: it replays each batch as it becomes durable, and checks every message and every service's state
 * against that.
 */
export class Oracle {
  readonly state = createState();
  /** Revision n is at index n - 1. */
  readonly log: Logged[] = [];
  /** The name of the committer that has last claimed the log. */
  leader: string | null = null;
  /** Is called before the event is applied. */
  onEvent: (event: Event, writer: Process) => void = () => {};
  readonly #world: World;
  readonly #dumps = new Map<number, StateDump>();
  readonly #notices = new Map<string, Notice>();
  readonly #orders = new Map<string, Order>();
  /** The notices that have yet to reach the broker, oldest first, each with the revision that gave it. */
  readonly #unsentNotices = new Map<string, number>();
  /** The revisions that have yet to reach `events`, oldest first. A restore can roll forward only over those that have. */
  readonly #unsentBatches = new Set<number>();
  readonly #facts = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  appended({ bytes, hash }: StoredBatch, writer: Process): void {
    const batch = codecs.Batch.decode(bytes);
    this.log.push({ batch, hash, bytes });
    const [notice, revision = Infinity] = this.#unsentNotices.entries().next().value ?? [];
    check(
      revision > batch.published,
      "what is marked as published has been sent",
      () => `notice ${notice} of revision ${revision}`,
    );
    const [unsent = Infinity] = this.#unsentBatches.add(batch.revision);
    check(unsent > batch.published, "what is marked as published has been sent", () => `batch ${unsent}`);
    beginBatch(this.state, batch);
    for (const event of batch.events) {
      this.#world.note(event.type, { revision: batch.revision, ...event, type: undefined });
      this.onEvent(event, writer);
      this.#remember(event);
      evolve(this.state, event, this.#effects);
    }
    endBatch(this.state, batch.offsets, hash);
    if (this.compares(batch.revision)) this.#dumps.set(batch.revision, dumpState(this.state));
  }

  /** Whether the log has opened this application, or has refused to. */
  hasDecided(application: string): boolean {
    return this.#facts.has(`decided ${application}`);
  }

  /** Whether states are compared, and snapshots taken, at this revision. */
  compares(revision: number): boolean {
    return (revision + this.#world.seed) % dumpInterval === 0;
  }

  /** Without `counts` for an allocator, whose counts include its unanswered proposals. */
  compare(who: string, revision: number, { records, counts }: { records: string; counts?: string }): void {
    const replayed = this.#dumps.get(revision) ?? dumpState(this.state);
    for (const [text, expected] of [
      [records, replayed.records],
      [counts ?? replayed.counts, replayed.counts],
    ] as const) {
      check(text === expected, "every follower equals a replay", () => {
        const from = Math.max(0, [...text].findIndex((letter, index) => letter !== expected[index]) - 80);
        const [has, wanted] = [text, expected].map((whole) => whole.slice(from, from + 160));
        return `at revision ${revision} ${who} has …${has}… and the replay …${wanted}…`;
      });
    }
  }

  /** The state of a random recent snapshot up to that revision, or at times the empty state. */
  loadState(atMost: number): State {
    const usable = [...this.#dumps].filter(([revision]) => revision <= atMost).slice(-2);
    if (usable.length === 0 || this.#world.random.chance(0.1)) return createState();
    const [revision, { records }] = this.#world.random.pick(usable);
    this.#world.note("start from a snapshot", revision);
    return restoreState(JSON.parse(records));
  }

  /** Checks a message of a committer, at the moment when the broker stores it. */
  published(message: Incoming): void {
    const inLog = (holds: boolean, what: unknown): void =>
      check(holds, "nothing leaves that is not in the log", () => JSON.stringify(what));
    const { topic, value } = message;
    if (topic === "events" && value !== null && codecs.Batch.matches(value)) {
      const known = this.log.findLast(({ bytes }) => bytes === value);
      if (known === undefined) inLog(false, { batch: codecs.Batch.decode(value).revision });
      else this.#unsentBatches.delete(known.batch.revision);
    } else if (topic === "replies") {
      const reply = replyOf(message);
      for (const answer of reply.answers) inLog(this.#supports(reply, answer), [reply.application, answer]);
      for (const [index, notice] of reply.notices.entries()) {
        const key = `${reply.application} ${reply.after + index + 1}`;
        inLog(isDeepStrictEqual(notice, this.#notices.get(key)), notice);
        this.#unsentNotices.delete(key);
      }
    } else if (topic === "assignments") {
      for (const { node, incarnation, orders } of assignmentsOf(message).nodes) {
        for (const order of orders) {
          const logged = this.#orders.get(`${node} ${incarnation} ${order.number}`);
          inLog(logged?.type === order.type && logged.container === order.container, [node, order]);
        }
      }
    } else {
      check(topic !== "dead-letters", "every message is valid", () => codecs.DeadLetter.decode(value).cause);
    }
  }

  #supports({ application }: Reply, answer: Answer): boolean {
    if (answer.type === "Refused") return true;
    if (answer.type === "Closed") return this.#facts.has(`closed ${application}`);
    if (answer.type === "Registered" || answer.nonce !== "") {
      return this.#facts.has(`attempt ${application} ${answer.attempt} ${answer.nonce}`);
    }
    // An admin call's events do not name it: the operator looks for them.
    return answer.attempt === 0 || this.#facts.has(`call ${application} ${answer.attempt} ${answer.sequence}`);
  }

  #remember(event: Event): void {
    const once = (fact: string): void => {
      check(!this.#facts.has(fact), "no call takes effect twice", () => fact);
      this.#facts.add(fact);
    };
    switch (event.type) {
      case "ApplicationOpened":
        once(`opened ${event.application}`);
        this.#facts.add(`decided ${event.application}`).add(`attempt ${event.application} 1 ${event.nonce}`);
        break;
      case "EpochStarted":
        this.leader = event.leader;
        break;
      case "AttemptStarted":
        once(`registered ${event.nonce}`);
        this.#facts.add(`attempt ${event.application} ${event.attempt} ${event.nonce}`);
        break;
      case "CallAccepted":
        once(`call ${event.application} ${this.state.applications.get(event.application)?.attempt} ${event.sequence}`);
        break;
      case "CallRefused":
        this.#facts.add(`decided ${event.application}`);
        break;
      case "IdBlocked":
      case "ApplicationStopped":
      case "ApplicationFinished":
        this.#facts.add(`decided ${event.application}`).add(`closed ${event.application}`);
        break;
      case "ContainersGranted":
        for (const { id } of event.containers) once(`granted container ${id}`);
    }
  }

  readonly #effects: Effects = {
    notice: ({ id, lastNotice, team }, notice) => {
      this.#notices.set(`${id} ${lastNotice}`, notice);
      // A send to a team that fails is not repeated, and its master asks again.
      if (team === null) this.#unsentNotices.set(`${id} ${lastNotice}`, this.state.revision);
    },
    order: ({ name, incarnation }, order) => this.#orders.set(`${name} ${incarnation} ${order.number}`, order),
  };
}
