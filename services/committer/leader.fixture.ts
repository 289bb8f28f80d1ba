import { completeAllocate, completeRequest, completeSettings } from "../client/requests.js";
import { anyImage } from "../core/images/support.js";
import { createState } from "../core/model/state.js";
import { codecs } from "../platform/codec/codecs.js";
import { Leader } from "./leader.js";
import { Replica } from "./replica.js";
import { defaultCommitterSettings, probeIntervalMs } from "./settings.js";

export const partitions = 2;

export function nodeSpec(capacity = {}) {
  const plain = { cpuMilli: 4_000, memoryMiB: 8_192, gpuMilli: 0, named: [] };
  return {
    rack: "r1",
    host: "host",
    url: null,
    images: anyImage,
    lacksGateway: false,
    pool: "default",
    capacity: { ...plain, ...capacity },
    attributes: [],
  };
}

export function placement(application, request, nodes, more = {}) {
  return { application, request, nodes, gpus: [], overtakes: false, ...more };
}

export function ofType(items, type) {
  return items.filter((item) => item.type === type);
}

/**
 * A leader that is stepped by hand, with an array as the double of its store. Each input returns what came of it:
 * the events that were logged and the messages that left, decoded.
 */
export class Bench {
  log = [];
  now = { wallMs: Date.UTC(2025, 0, 1), elapsedMs: 0 };
  /** Whether the bus acknowledges what is published. */
  acknowledges = true;
  #offsets = new Map();
  #reported = new Map();
  #numbers = 0;

  constructor(settings = {}, callSchemas = null) {
    this.callSchemas = callSchemas;
    this.settings = { ...defaultCommitterSettings, ...settings };
    this.failOver();
  }

  get state() {
    return this.leader.state;
  }

  /** A new leader, which knows only the log. */
  failOver() {
    const replica = new Replica(createState(), this.log.at(-1)?.batch.published ?? 0);
    for (const { batch, hash } of this.log) replica.apply(batch, hash);
    const newId = () => `id${++this.#numbers}`;
    const options = {
      replica,
      name: "leader",
      settings: this.settings,
      bus: "bus",
      newId,
      callSchemas: this.callSchemas,
      onEvent: (event, state) => this.onEvent?.(event, state),
    };
    this.leader = new Leader({ ...options, partitionCount: () => partitions }, this.now);
    return this.commit();
  }

  commit() {
    const events = [];
    for (let stored = this.leader.nextAppend(); stored !== null; stored = this.leader.nextAppend()) {
      const batch = codecs.Batch.decode(stored.bytes);
      this.log.push({ ...stored, batch });
      events.push(...batch.events);
      this.leader.appended();
    }
    const messages = [];
    for (let output = this.leader.takeOutput(); output !== null; output = this.leader.takeOutput()) {
      for (const message of output.messages) messages.push(message);
      if (this.acknowledges) this.leader.published(output.revision);
    }
    const read = (topic, codec) =>
      messages.flatMap(({ topic: to, value }) => (to === topic && codec.matches(value) ? codec.decode(value) : []));
    const replies = read("replies", codecs.Reply);
    return {
      events,
      messages,
      answers: replies.flatMap(({ answers }) => answers),
      notices: replies.flatMap(({ notices }) => notices),
      policy: replies.at(-1)?.policy,
      orders: read("assignments", codecs.Assignments).flatMap(({ nodes }) => nodes),
      trustUpdates: read("assignments", codecs.TrustUpdate).map(({ body }) => body),
      deadLetters: read("dead-letters", codecs.DeadLetter),
      refusals: ofType(events, "ProposalAnswered").flatMap(({ refusals }) => refusals),
    };
  }

  /** The next message of a partition, not yet delivered. */
  message(topic, value, partition = 0) {
    const offset = this.#offsets.get(`${topic}/${partition}`) ?? 0;
    this.#offsets.set(`${topic}/${partition}`, offset + 1);
    return { topic, partition, offset, key: null, value };
  }

  deliver(...messages) {
    this.leader.receive(messages, this.now);
    return this.commit();
  }

  /** Time passes without probes, so that no silence counts. */
  pass(ms) {
    this.now = { wallMs: this.now.wallMs + ms, elapsedMs: this.now.elapsedMs + ms };
    return this.deliver();
  }

  /** Time passes with probes. The `speaking` nodes send heartbeats, and the markers that `flows` come back. */
  probeFor(ms, { speaking = [], flows = (_marker) => true } = {}) {
    const events = [];
    for (let passedMs = 0; passedMs < ms; passedMs += probeIntervalMs) {
      events.push(...this.pass(probeIntervalMs).events);
      for (const node of speaking) events.push(...this.heartbeat(node).events);
      this.leader.probe(this.now);
      const markers = this.commit().messages.filter((sent) => codecs.Marker.matches(sent.value) && flows(sent));
      const back = markers.map(({ topic, value, partition }) => this.message(topic, value, partition));
      events.push(...this.deliver(...back).events);
    }
    return events;
  }

  callMessage(application, body, { user = "ann", proxy = null } = {}) {
    return this.message("requests", codecs.Call.encode({ application, user, groups: [], proxy, body }));
  }

  call(application, body, caller = {}) {
    return this.deliver(this.callMessage(application, body, caller));
  }

  register(application, { user, proxy, settings, ...more } = {}) {
    const body = { type: "Register", ...this.#opening(settings), timeoutMs: 60_000, ...more };
    return this.call(application, body, { user, proxy });
  }

  submission(requests, { settings, ...more } = {}) {
    const complete = requests.map((request) => completeRequest({ launch: { command: ["true"] }, ...request }));
    return { type: "Submit", ...this.#opening(settings), upstream: [], requests: complete, ...more };
  }

  submit(application, requests, { user, ...more } = {}) {
    return this.call(application, this.submission(requests, more), { user });
  }

  allocate(application, sequence, changes, { attempt = 1, received = 0, ...caller } = {}) {
    return this.call(application, completeAllocate(changes, attempt, sequence, received), caller);
  }

  admin(body, author = "operator") {
    return this.deliver(this.message("admin", codecs.AdminCall.encode({ id: `call${++this.#numbers}`, author, body })));
  }

  join(node, spec = nodeSpec()) {
    this.#reported.delete(node);
    return this.heartbeat(node, { applied: 0, reports: [{ type: "Described", spec }] });
  }

  /** From a node that has applied all its orders. */
  heartbeat(node, { reports = [], ...more } = {}) {
    const acknowledged = this.#reported.get(node) ?? 0;
    this.#reported.set(node, acknowledged + reports.length);
    const applied = this.state.nodes.get(node)?.lastOrder ?? 0;
    const quiet = { missedOrders: false, digest: null, held: null, waiting: 0 };
    const heartbeat = { node, incarnation: 1, applied, acknowledged, reports, ...quiet, ...more };
    return this.deliver(this.message("heartbeats", codecs.Heartbeat.encode(heartbeat)));
  }

  end(container, reason = "COMPLETED") {
    const report = { type: "ProcessEnded", container, reason, exitCode: reason === "COMPLETED" ? 0 : 1, message: "" };
    return this.heartbeat(this.state.containers.get(container).node.name, { reports: [report] });
  }

  propose(parts) {
    const lists = { placements: [], promotions: [], preemptions: [], rejections: [], waits: [], algorithms: [] };
    const head = { allocator: "allocator", number: ++this.#numbers, revision: this.state.revision, reservations: [] };
    return this.deliver(this.message("proposals", codecs.Proposal.encode({ ...head, ...lists, ...parts })));
  }

  reserve(room) {
    const { application, request } = room;
    return this.propose({ reservations: [{ application, request, room: [room], patienceMs: 60_000 }] });
  }

  place(...placements) {
    return this.propose({ placements });
  }

  #opening(settings = {}) {
    return { nonce: `nonce${++this.#numbers}`, sentAtMs: this.now.wallMs, settings: completeSettings(settings) };
  }
}
