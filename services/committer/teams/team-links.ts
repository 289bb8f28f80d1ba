import type { Logger } from "pino";
import type { Team } from "../../core/model/state.js";
import type { Clock } from "../../lifecycle/clock.js";
import { errorText } from "../../lifecycle/error-text.js";
import { type BackOff, retry, warnOfOutage } from "../../lifecycle/retry.js";
import type { Bus, Outgoing, TeamBus } from "../../platform/bus/bus.js";
import type { InputMessage, OutputMessage } from "./messages.js";

/** What fails here needs an operator, since the bus waits out an outage by itself. */
const backOff: BackOff = { firstDelayMs: 100, longestDelayMs: 5_000 };

export interface TeamLinksOptions {
  readonly bus: Pick<Bus, "send" | "openTeam">;
  readonly clock: Clock;
  readonly log: Logger;
  /** No more of that team's is read until the promise settles. */
  receive(messages: readonly InputMessage[]): Promise<void>;
}

/**
 * A leader's connections to the teams' topics. A team whose topics are deleted or denied must not stop the cluster, so
 * such a failure is only logged, and the replies for that team are dropped. Its callers repeat what was not answered,
 * and ask for the notices that they have missed.
 */
export class TeamLinks {
  readonly #options: TeamLinksOptions;
  readonly #links = new Map<string, TeamLink>();

  constructor(options: TeamLinksOptions) {
    this.#options = options;
  }

  /** Opens and closes links until they are those of these teams. */
  match(teams: ReadonlyMap<string, Team>): void {
    for (const [name, link] of this.#links) {
      if (teams.get(name) === link.team) continue;
      link.close();
      this.#links.delete(name);
    }
    if (this.#links.size === teams.size) return;
    for (const [name, team] of teams) {
      if (!this.#links.has(name)) this.#links.set(name, new TeamLink(team, this.#options));
    }
  }

  /** As `Bus.send`, to the cluster's topics and the teams'. */
  send(messages: readonly OutputMessage[]): Promise<void> {
    const { bus } = this.#options;
    if (messages.every(({ team }) => team === undefined)) return bus.send(messages);
    const byTeam = new Map<string | undefined, Outgoing[]>();
    for (const message of messages) {
      if (byTeam.get(message.team)?.push(message) === undefined) byTeam.set(message.team, [message]);
    }
    const sends = Array.from(byTeam, ([team, own]) =>
      team === undefined ? bus.send(own) : this.#links.get(team)?.send(own),
    );
    return Promise.all(sends).then(() => {});
  }

  close(): void {
    this.match(new Map());
  }
}

class TeamLink {
  readonly team: Team;
  readonly #options: TeamLinksOptions;
  readonly #log: Logger;
  readonly #closing = new AbortController();
  /** Of the latest attempt. It is rejected if that failed to connect. */
  #bus: Promise<TeamBus> | null = null;
  #next: number;
  #sendFailed = false;

  constructor(team: Team, options: TeamLinksOptions) {
    this.team = team;
    this.#options = options;
    this.#log = options.log.child({ team: team.spec.name });
    this.#next = team.next;
    const onRetry = warnOfOutage(this.#log, "cannot read the team's topic");
    const { signal } = this.#closing;
    // Every failure is retried, so it rejects only once the link is closed.
    retry(() => this.#read(), { backOff, onRetry, signal, clock: options.clock }).catch(() => {});
  }

  /** Never rejects. */
  async send(messages: readonly Outgoing[]): Promise<void> {
    try {
      await (await this.#bus)?.send(messages);
      this.#sendFailed = false;
    } catch (error) {
      if (this.#sendFailed || this.#closing.signal.aborted) return;
      this.#sendFailed = true;
      this.#log.warn({ cause: errorText(error) }, "cannot write the team's topics, so its replies are dropped");
    }
  }

  close(): void {
    this.#closing.abort();
    this.#bus?.then((bus) => bus.close()).catch(() => {});
  }

  /** Resolves once the link is closed. */
  async #read(): Promise<void> {
    const { team } = this;
    this.#bus = this.#options.bus.openTeam(team.spec.name);
    const bus = await this.#bus;
    try {
      if ((await bus.identity()) !== team.bus) throw new Error('it has been replaced. Run "heddle teams add" again.');
      const input = await bus.read([{ topic: "requests", partition: 0, from: this.#next }], (messages) => {
        this.#next = (messages.at(-1)?.offset ?? this.#next - 1) + 1;
        return this.#options.receive(messages.map((message) => ({ ...message, team })));
      });
      await input.done;
    } finally {
      await bus.close();
    }
  }
}
