import { MasterProtocol } from "../../services/client/protocol.js";
import type { Changes, RequestInput } from "../../services/client/requests.js";
import type { ApplicationSettings, Notice } from "../../services/core/messages.generated.js";
import type { Infrastructure } from "./infrastructure.js";
import type { Machine } from "./machine.js";
import { MasterConnection } from "./master-connection.js";
import { Process, type Restartable } from "./process.js";
import { randomLaunch, randomRequests, randomSettings, users } from "./workload.js";
import { check } from "./world.js";

const tickMs = 250;

/** The attempts of one application, each the production protocol under a master that makes random changes. */
export class MasterHost implements Restartable {
  process: Process;
  /** The application is over, or could not be opened, and a master has been told so. */
  done = false;
  /** From now on it asks for nothing more, and finishes once it has had all that it asked for. */
  finishing = false;
  readonly application: string;
  readonly #infrastructure: Infrastructure;
  readonly #machines: readonly Machine[];
  readonly #user: string;
  readonly #settings: ApplicationSettings;
  readonly #timeoutMs: number;
  readonly #asked: string[] = [];

  constructor(infrastructure: Infrastructure, application: string, machines: readonly Machine[]) {
    const { random } = infrastructure.world;
    this.#infrastructure = infrastructure;
    this.application = application;
    this.#machines = machines;
    this.#user = random.pick(users);
    this.#settings = randomSettings(random);
    this.#timeoutMs = random.pick([8_000, 600_000, 600_000]);
    this.process = this.#attempt();
  }

  start(): void {
    if (!this.process.alive && !this.done) this.process = this.#attempt();
  }

  /** Starts another master although this one lives. One of the two must be fenced. */
  startRival(): void {
    if (!this.done) this.process = this.#attempt();
  }

  #attempt(): Process {
    const { world, oracle } = this.#infrastructure;
    const { random } = world;
    const { application } = this;
    const process = new Process(world, application);
    const caller = { application, user: this.#user, groups: [] };
    const proxy = random.sometimes(0.6, random.pick(this.#machines));
    const connection = new MasterConnection(this.#infrastructure, process, caller, proxy, () => protocol);
    const granted = new Set<number>();
    const launched = new Set<number>();
    const released = new Set<number>();
    const unanswered = new Set<number>();
    const protocol: MasterProtocol = new MasterProtocol(
      {
        type: "Register",
        nonce: world.newId(),
        sentAtMs: world.wallMs,
        settings: this.#settings,
        timeoutMs: this.#timeoutMs,
      },
      {
        send: (call) => process.step(() => connection.send(call)),
        registered: ({ containers }) => {
          for (const { id, phase } of containers) if (phase !== "LEASED") launched.add(id);
        },
        notice: (notice, number) => {
          this.#checkNotice(notice, granted);
          process.after(random.between(0, 100), () => protocol.handled(number));
        },
        accepted: (sequence) => unanswered.delete(sequence),
        refused: (sequence) => unanswered.delete(sequence),
        ended: ({ reason, message }) => {
          world.note("master ended", { application, attempt: protocol.attempt, reason, message });
          process.alive = false;
          if (reason === "FENCED" || reason === "TOO_OLD") world.after(1_000, () => this.start());
          else this.done = true;
        },
      },
    );
    process.every(tickMs, () => {
      protocol.tick(world.nowMs);
      if (protocol.attempt === 0 || !process.alive) return;
      const changes = this.finishing ? this.#cleanUp(protocol, released) : this.#randomChanges(protocol, launched);
      if (changes !== null) unanswered.add(protocol.allocate(changes, world.nowMs));
      // It finishes only once its own view agrees with the log, so a notice that never comes leaves it waiting.
      const logged = oracle.state.applications.get(application);
      const left = (logged?.live ?? 0) + (logged?.waiting.size ?? 0) + protocol.holdings.containers.size;
      if (this.finishing && left + unanswered.size === 0) protocol.finish(true, "", world.nowMs);
    });
    return process;
  }

  #checkNotice(notice: Notice, granted: Set<number>): void {
    if (notice.type !== "Granted") return;
    for (const { id } of notice.containers) {
      check(!granted.has(id), "a master hears of each grant once", () => `container ${id} of ${this.application}`);
      granted.add(id);
    }
  }

  #randomChanges({ holdings }: MasterProtocol, launched: Set<number>): Changes | null {
    const { random } = this.#infrastructure.world;
    if (!random.chance(0.3)) return null;
    const held = [...holdings.containers.values()];
    const ids = (probability: number, among = held): number[] => random.some(probability, among).map(({ id }) => id);
    const request = (): string => (this.#asked.length > 0 ? random.pick(this.#asked) : "none");
    const node = random.pick(this.#machines).name;
    return random.pick<() => Changes>([
      () => ({ requests: this.#requests() }),
      () => ({ requests: this.#opportunistic(), release: ids(0.2) }),
      () => ({ adjust: [{ request: request(), by: random.pick([-3, -1, 1, 2]) }] }),
      () => ({ cancel: [request()], release: ids(0.3) }),
      () => ({ promote: ids(0.5), demote: ids(0.25) }),
      () => (random.chance(0.5) ? { avoid: [node] } : { unavoid: [node] }),
      () => {
        const leases = held.filter(({ id, request }) => request.startsWith("lease") && !launched.has(id));
        for (const { id } of leases) launched.add(id);
        return { launch: leases.map(({ id }) => ({ container: id, launch: randomLaunch(random) })) };
      },
    ])();
  }

  #requests(): RequestInput[] {
    const { random } = this.#infrastructure.world;
    const lease = random.chance(0.4);
    const requests = randomRequests(random, this.#newRequest(lease));
    return requests.map((request) => ({ ...request, retries: 0, launch: lease ? null : (request.launch ?? null) }));
  }

  /** A request of the kind that a proxy grants. */
  #opportunistic(): RequestInput[] {
    const { random } = this.#infrastructure.world;
    const lease = random.chance(0.2);
    const size = { cpuMilli: random.pick([500, 2_000]), gpuMilli: random.pick([0, 0, 0, 500]) };
    const launch = lease ? null : randomLaunch(random);
    return [
      { id: this.#newRequest(lease), count: random.pick([1, 2, 3, 14]), size, execution: "OPPORTUNISTIC", launch },
    ];
  }

  #newRequest(lease: boolean): string {
    const id = `${lease ? "lease" : "task"}${this.#asked.length + 1}`;
    this.#asked.push(id);
    return id;
  }

  /** Gives back the leases, which would never end, and lets every node be used again. */
  #cleanUp({ holdings }: MasterProtocol, released: Set<number>): Changes | null {
    const logged = this.#infrastructure.oracle.state.applications.get(this.application);
    const unavoid = [...(logged?.avoided ?? [])];
    const leases = [...holdings.containers.values()].filter(({ request }) => request.startsWith("lease"));
    const release = leases.map(({ id }) => id).filter((id) => !released.has(id));
    for (const id of release) released.add(id);
    return release.length + unavoid.length > 0 ? { release, unavoid } : null;
  }
}
