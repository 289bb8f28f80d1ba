import { MasterProtocol } from "../../client/protocol.js";
import type { Changes, RequestInput } from "../../client/requests.js";
import type { ApplicationSettings, Notice } from "../../core/messages.generated.js";
import type { Machine } from "./machine.js";
import { MasterLine } from "./master-line.js";
import { Process, type Restartable } from "./process.js";
import type { Surroundings } from "./surroundings.js";
import { inventLaunch, inventRequests, inventSettings, users } from "./workload.js";
import { check } from "./world.js";

const tickMs = 250;

/** The attempts of one application, each the production protocol under a master that acts on a whim. */
export class MasterHost implements Restartable {
  process: Process;
  /** The application is over, or could not be opened, and a master has been told so. */
  done = false;
  /** From now on it asks for nothing more, and finishes once it has had all that it asked for. */
  windingUp = false;
  readonly application: string;
  readonly #around: Surroundings;
  readonly #machines: readonly Machine[];
  readonly #user: string;
  readonly #settings: ApplicationSettings;
  readonly #timeoutMs: number;
  readonly #asked: string[] = [];

  constructor(around: Surroundings, application: string, machines: readonly Machine[]) {
    const { dice } = around.world;
    this.#around = around;
    this.application = application;
    this.#machines = machines;
    this.#user = dice.pick(users);
    this.#settings = inventSettings(dice);
    this.#timeoutMs = dice.pick([8_000, 600_000, 600_000]);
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
    const { world, witness } = this.#around;
    const { dice } = world;
    const { application } = this;
    const process = new Process(world, application);
    const caller = { application, user: this.#user, groups: [] };
    const proxy = dice.sometimes(0.6, dice.pick(this.#machines));
    const line = new MasterLine(this.#around, process, caller, proxy, () => protocol);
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
        send: (call) => process.step(() => line.send(call)),
        registered: ({ containers }) => {
          for (const { id, phase } of containers) if (phase !== "LEASED") launched.add(id);
        },
        notice: (notice, number) => {
          this.#checkNews(notice, granted);
          process.after(dice.between(0, 100), () => protocol.handled(number));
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
      const changes = this.windingUp ? this.#tidy(protocol, released) : this.#whim(protocol, launched);
      if (changes !== null) unanswered.add(protocol.allocate(changes, world.nowMs));
      // It finishes only once its own books agree with the log's, so a notice that never comes leaves it waiting.
      const logged = witness.state.applications.get(application);
      const left = (logged?.live ?? 0) + (logged?.waiting.size ?? 0) + protocol.holdings.containers.size;
      if (this.windingUp && left + unanswered.size === 0) protocol.finish(true, "", world.nowMs);
    });
    return process;
  }

  #checkNews(notice: Notice, granted: Set<number>): void {
    if (notice.type !== "Granted") return;
    for (const { id } of notice.containers) {
      check(!granted.has(id), "a master hears of each grant once", () => `container ${id} of ${this.application}`);
      granted.add(id);
    }
  }

  #whim({ holdings }: MasterProtocol, launched: Set<number>): Changes | null {
    const { dice } = this.#around.world;
    if (!dice.chance(0.3)) return null;
    const held = [...holdings.containers.values()];
    const ids = (probability: number, among = held): number[] => dice.some(probability, among).map(({ id }) => id);
    const request = (): string => (this.#asked.length > 0 ? dice.pick(this.#asked) : "none");
    const node = dice.pick(this.#machines).name;
    return dice.pick<() => Changes>([
      () => ({ requests: this.#requests() }),
      () => ({ requests: this.#opportunistic(), release: ids(0.2) }),
      () => ({ adjust: [{ request: request(), by: dice.pick([-3, -1, 1, 2]) }] }),
      () => ({ cancel: [request()], release: ids(0.3) }),
      () => ({ promote: ids(0.5), demote: ids(0.25) }),
      () => (dice.chance(0.5) ? { avoid: [node] } : { unavoid: [node] }),
      () => {
        const leases = held.filter(({ id, request }) => request.startsWith("lease") && !launched.has(id));
        for (const { id } of leases) launched.add(id);
        return { launch: leases.map(({ id }) => ({ container: id, launch: inventLaunch(dice) })) };
      },
    ])();
  }

  #requests(): RequestInput[] {
    const { dice } = this.#around.world;
    const lease = dice.chance(0.4);
    const requests = inventRequests(dice, this.#newRequest(lease));
    return requests.map((request) => ({ ...request, retries: 0, launch: lease ? null : (request.launch ?? null) }));
  }

  /** Of the kind that a proxy grants. */
  #opportunistic(): RequestInput[] {
    const { dice } = this.#around.world;
    const lease = dice.chance(0.2);
    const size = { cpuMilli: dice.pick([500, 2_000]), gpuMilli: dice.pick([0, 0, 0, 500]) };
    const launch = lease ? null : inventLaunch(dice);
    return [{ id: this.#newRequest(lease), count: dice.pick([1, 2, 3, 14]), size, execution: "OPPORTUNISTIC", launch }];
  }

  #newRequest(lease: boolean): string {
    const id = `${lease ? "lease" : "task"}${this.#asked.length + 1}`;
    this.#asked.push(id);
    return id;
  }

  /** Gives back the leases, which would never end, and lets every node be used again. */
  #tidy({ holdings }: MasterProtocol, released: Set<number>): Changes | null {
    const logged = this.#around.witness.state.applications.get(this.application);
    const unavoid = [...(logged?.avoided ?? [])];
    const leases = [...holdings.containers.values()].filter(({ request }) => request.startsWith("lease"));
    const release = leases.map(({ id }) => id).filter((id) => !released.has(id));
    for (const id of release) released.add(id);
    return release.length + unavoid.length > 0 ? { release, unavoid } : null;
  }
}
