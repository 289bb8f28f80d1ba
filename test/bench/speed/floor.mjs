// The floor: a committer or an allocator with the production loop, adapters and messages, which keeps no state, checks
// nothing and decides nothing. These are doubles, and their log does not verify.
import { randomUUID } from "node:crypto";
import { Outputs } from "../../../dist/committer/outputs.js";
import { ReplyQueue } from "../../../dist/committer/reply-queue.js";
import { Term } from "../../../dist/committer/term.js";
import { logFormat } from "../../../dist/core/evolve/evolve.js";
import { systemClock } from "../../../dist/lifecycle/clock.js";
import { connectKafka } from "../../../dist/platform/bus/kafka/connect.js";
import { BatchWriter, hashBatch } from "../../../dist/platform/codec/batch.js";
import { codecs } from "../../../dist/platform/codec/codecs.js";
import { openStore } from "../../../dist/platform/store/open.js";

const { role, brokers, prefix, store: storeUrl, nodes } = JSON.parse(process.argv[2]);
const bus = await connectKafka({ brokers, prefix });
const ends = (topic) =>
  Array.from({ length: bus.partitionCount(topic) }, (_, partition) => ({ topic, partition, from: "end" }));
const route = { replyFormat: codecs.Reply.fingerprint, team: null };

class IdleLeader {
  sources = ["requests", "heartbeats", "proposals"].flatMap(ends);
  state = { revision: 0, epoch: 1, teams: new Map() };
  wakeAtMs = Infinity;
  #writer = new BatchWriter();
  #outputs = new Outputs();
  #replies = new ReplyQueue();
  #sealed = [];
  #durable = [];
  #hash = Buffer.alloc(32);
  #applications = new Map();
  #nextContainer = 1;

  constructor() {
    this.#writer.add({ type: "EpochStarted", leader: "floor", bus: null });
  }

  get backlog() {
    return this.#sealed.length;
  }

  receive(messages) {
    for (const { topic, value } of messages) {
      if (this.#writer.byteLength > 160 * 1024) this.#seal();
      if (topic === "requests") this.#call(codecs.Call.decode(value));
      else if (topic === "proposals") this.#proposal(codecs.Proposal.decode(value));
      else this.#heartbeat(codecs.Heartbeat.decode(value));
    }
  }

  tick() {}
  probe() {}
  published() {}

  nextAppend() {
    if (this.#sealed.length === 0) this.#seal();
    return this.#sealed[0]?.batch ?? null;
  }

  appended() {
    this.#durable.push(...this.#sealed.shift().messages);
  }

  takeOutput() {
    return this.#durable.length === 0 ? null : { revision: 0, messages: this.#durable.splice(0) };
  }

  #seal() {
    const messages = this.#outputs.encodeOrders(bus.partitionCount("assignments"), {
      queueLimit: 10,
      nodeTimeoutMs: 60_000,
    });
    this.#replies.add(this.#outputs.replies, 0, messages);
    while (this.#replies.takenThrough < Infinity) this.#replies.takeSlice(messages);
    this.#outputs = new Outputs();
    if (this.#writer.count === 0) {
      this.#durable.push(...messages);
      return;
    }
    const revision = ++this.state.revision;
    const header = { revision, epoch: 1, timeMs: Date.now(), clockMs: 0, published: 0, offsets: [], format: logFormat };
    const bytes = this.#writer.seal({ ...header, previousHash: this.#hash });
    this.#hash = hashBatch(bytes);
    const batch = { revision, id: randomUUID(), hash: this.#hash, bytes };
    this.#sealed.push({ batch, messages: [{ topic: "events", key: null, value: bytes }, ...messages] });
  }

  #notify(application, notice) {
    application.lastNotice++;
    this.#outputs.notice(application, notice);
  }

  #call({ application: id, user, body }) {
    const application = this.#applications.get(id) ?? { id, lastNotice: 0, sequence: 0, ...route };
    this.#applications.set(id, application);
    const { answers } = this.#outputs.reply(id, application.lastNotice, route);
    if (body.type === "Register") {
      const page = { acknowledged: 0, asOf: 0, page: 1, pages: 1, containers: [], requests: [] };
      answers.push({ type: "Registered", nonce: body.nonce, attempt: 1, nextSequence: 1, ...page });
    } else if (body.type === "Finish") {
      answers.push({ type: "Closed", outcome: "SUCCEEDED", message: "" });
    } else if (body.type === "Allocate") {
      const { sequence, requests, release } = body;
      answers.push({ type: "Accepted", nonce: "", attempt: 1, sequence, repeat: false });
      if (sequence <= application.sequence) return;
      application.sequence = sequence;
      this.#writer.add({ type: "CallAccepted", application: id, user, sequence });
      if (requests.length > 0) this.#writer.add({ type: "RequestsAdded", application: id, requests });
      if (release.length > 0)
        this.#writer.add({ type: "ContainersStopped", containers: release, reason: "RELEASED", message: "" });
      const ended = {
        type: "Ended",
        request: "r1000",
        role: "worker",
        index: 0,
        reason: "RELEASED",
        exitCode: null,
        message: "",
      };
      for (const container of release) this.#notify(application, { ...ended, container });
    }
  }

  #proposal({ allocator, number, placements }) {
    for (const { application, request, nodes } of placements) {
      const containers = nodes.map((node, index) => ({ id: this.#nextContainer++, index, node, gpus: [] }));
      this.#writer.add({ type: "ContainersGranted", application, request, containers, broke: [], proxy: null });
      const notice = { type: "Granted", request, role: "worker", opportunistic: false, containers, broke: [] };
      this.#notify(this.#applications.get(application), notice);
    }
    this.#writer.add({ type: "ProposalAnswered", allocator, number, refusals: [] });
  }

  #heartbeat({ node, incarnation, acknowledged, reports }) {
    if (reports.length === 0) return;
    this.#outputs.tell(node, incarnation, 0, codecs.Assignments.fingerprint).acknowledged =
      acknowledged + reports.length;
  }
}

async function commit() {
  const log = { info: () => process.send("ready"), warn: console.error };
  const store = await openStore(storeUrl);
  await new Term({ leader: new IdleLeader(), bus, store, log, clock: systemClock, sessionMs: null }).done;
}

async function allocate() {
  const names = Array.from({ length: nodes }, (_, i) => `node-${i}`);
  const rest = {
    promotions: [],
    preemptions: [],
    reservation: null,
    reservations: [],
    rejections: [],
    waits: [],
    algorithms: [],
  };
  let [next, number, placements, placed] = [0, 0, [], 0];
  const propose = () => {
    const value = codecs.Proposal.encode({ allocator: "floor", number: ++number, revision: 0, placements, ...rest });
    void bus.send([{ topic: "proposals", key: null, value }]);
    [placements, placed] = [[], 0];
  };
  await bus.read(ends("events"), (messages) => {
    for (const { value } of messages) {
      hashBatch(value);
      for (const { type, application, requests } of codecs.Batch.decode(value).events) {
        for (const { id, count } of type === "RequestsAdded" ? requests : []) {
          const chosen = Array.from({ length: count }, () => names[next++ % nodes]);
          placements.push({ application, request: id, nodes: chosen, gpus: [], overtakes: false });
          placed += count;
          if (placed >= 4_000) propose();
        }
      }
    }
    if (placed > 0) propose();
  });
  process.send("ready");
}

process.on("disconnect", () => process.exit());
await (role === "committer" ? commit() : allocate());
