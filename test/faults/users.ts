import { completeAllocate, completeRequest } from "../../services/client/requests.js";
import type { AdminCall, Answer, CallBody, Event } from "../../services/core/messages.generated.js";
import type { Source } from "../../services/platform/bus/bus.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { randomChange } from "./changes.js";
import { partitionCount, teamPartition } from "./faulty-broker.js";
import { encodeCall } from "./framings.js";
import type { Infrastructure } from "./infrastructure.js";
import { replyOf } from "./oracle.js";
import { Process } from "./process.js";
import {
  randomBeginning,
  randomGreedyRequest,
  randomPipeline,
  randomRequests,
  randomSettings,
  users,
} from "./workload.js";
import { check } from "./world.js";

const resendMs = 3_000;
/** Jobs take these in turn. */
const framings = ["single-object", "json", "single-object", "confluent"] as const;

/** Simulated users who submit jobs, and an operator who makes admin calls. */
export class Users {
  /** The id of every job submitted. */
  readonly jobs: string[] = [];
  /** The jobs that run until they are killed. */
  readonly services = new Set<string>();
  readonly #infrastructure: Infrastructure;
  readonly #process: Process;
  /** By application or admin call. */
  readonly #awaited = new Map<string, (answer: Answer) => void>();
  /** The jobs whose calls go to the team's topic. */
  readonly #ofTeam = new Set<string>();
  /** The ids of admin calls. */
  readonly #undecidedCalls = new Set<string>();

  constructor(infrastructure: Infrastructure) {
    this.#infrastructure = infrastructure;
    this.#process = new Process(infrastructure.world, "users");
    const sources = Array.from(
      { length: partitionCount("replies") },
      (_, partition): Source => ({ topic: "replies", partition, from: "end" }),
    );
    sources.push({ topic: "replies", partition: teamPartition, from: "end" });
    infrastructure.broker.read(this.#process, sources, (messages) => {
      for (const { application, answers } of messages.map(replyOf)) {
        for (const answer of answers) this.#awaited.get(application)?.(answer);
      }
    });
  }

  /** The calls that were sent, and are not yet in the log or not yet answered. */
  get outstanding(): string[] {
    const undecided = this.jobs.filter((id) => !this.#infrastructure.oracle.hasDecided(id));
    return [...undecided, ...this.#undecidedCalls, ...this.#awaited.keys()];
  }

  logged(event: Event): void {
    if (event.type !== "AdminCallAnswered") return;
    check(this.#undecidedCalls.delete(event.id), "an admin call takes effect once", () => event.id);
  }

  submit({ greedy = false } = {}): void {
    const { world } = this.#infrastructure;
    const { random } = world;
    const id = `job${this.jobs.length + 1}`;
    const user = random.pick(users);
    const service = random.chance(0.15);
    const names = ["a", "b"].slice(0, random.between(1, 2));
    const isPipeline = !service && random.chance(0.25);
    const usual = isPipeline ? randomPipeline(random) : names.flatMap((name) => randomRequests(random, name));
    const asked = greedy ? [randomGreedyRequest(random, "a")] : usual;
    const requests = asked.map((request) => completeRequest({ ...request, service }));
    const beginning = greedy || service ? {} : randomBeginning(random, this.jobs, world.wallMs);
    const settings = { ...randomSettings(random), ...beginning };
    this.jobs.push(id);
    if (service || settings.schedule !== "") this.services.add(id);
    if (this.#infrastructure.oracle.state.teams.size > 0 && random.chance(0.5)) this.#ofTeam.add(id);
    const submit = {
      type: "Submit",
      nonce: world.newId(),
      sentAtMs: world.wallMs,
      upstream: [],
      settings,
      requests,
    } as const;
    // Some send once, and never look for an answer.
    if (random.chance(0.4)) {
      this.#send(id, user, submit);
      return;
    }
    this.#ask(id, user, submit, (answer) => {
      if (answer.type !== "Accepted" || !random.chance(0.4)) return;
      const change = random.pick([
        { cancel: ["a"] },
        { adjust: [{ request: "a", by: random.pick([-2, 2]) }] },
        { requests: randomRequests(random, "late") },
      ]);
      world.after(random.between(0, 2_000), () => this.#ask(id, user, completeAllocate(change, 1, 1, 0), () => {}));
    });
  }

  /** Changes a job that is open now. By the time of the call it may have ended, or the change may be refused. */
  change(): void {
    const { world, oracle } = this.#infrastructure;
    const open = [...oracle.state.applications.values()].filter(({ kind }) => kind.type === "job");
    const services = open.filter(({ id }) => this.services.has(id));
    if (open.length === 0) return;
    const application = world.random.pick(services.length > 0 && world.random.chance(0.6) ? services : open);
    const call = randomChange(world.random, application);
    this.admin(call, call.type === "ApplyJob" ? application.user : undefined);
  }

  /** Is sent twice, as by a gateway that gets no answer. It has an author of its own, by which its event is known. */
  admin(body: AdminCall["body"], owner?: string): void {
    const { world, broker, oracle } = this.#infrastructure;
    const id = world.newId();
    const author = owner ?? `operator-${Number.parseInt(id.slice(-12), 16)}`;
    this.#undecidedCalls.add(id);
    if (body.type === "Drain") {
      // A crash can swallow the answer.
      world.after(resendMs, () => this.#awaited.delete(id));
      this.#awaited.set(id, (answer) => {
        const logged = (): boolean =>
          oracle.log.some(({ batch }) => batch.events.some((event) => "author" in event && event.author === author));
        check(answer.type !== "Accepted" || logged(), "no acknowledged call is lost", () => JSON.stringify(body));
      });
    }
    const value = codecs.AdminCall.encode({ id, author, body, sentAtMs: world.wallMs });
    const send = (): void => void broker.send(this.#process, [{ topic: "admin", key: null, value }]);
    send();
    this.#process.after(resendMs, send);
  }

  #ask(id: string, user: string, body: CallBody, answered: (answer: Answer) => void): void {
    const listener = (answer: Answer): void => {
      if ("sequence" in body && "sequence" in answer && answer.sequence !== body.sequence) return;
      this.#awaited.delete(id);
      answered(answer);
    };
    this.#awaited.set(id, listener);
    const send = (): void => {
      if (this.#awaited.get(id) !== listener) return;
      this.#send(id, user, body);
      this.#process.after(resendMs, send);
    };
    send();
  }

  #send(application: string, user: string, body: CallBody): void {
    const framing = framings[this.jobs.indexOf(application) % framings.length] ?? "single-object";
    const value = encodeCall(framing, { application, user, groups: [], proxy: null, body });
    const partition = this.#ofTeam.has(application) ? teamPartition : undefined;
    this.#infrastructure.broker.send(this.#process, [{ topic: "requests", key: application, partition, value }]);
  }
}
