import type { Ended, Granted, HeldContainer, Notice } from "../core/messages.generated.js";
import { isLocalContainer } from "../core/model/ids.js";

/** A container that a master holds. */
export interface Container extends Omit<HeldContainer, "phase"> {
  /** Whether its process has started. */
  readonly started: boolean;
}

const noPorts: readonly never[] = [];

/** The containers that a master holds, as its notices and its proxy's local grants say. */
export class Holdings {
  readonly containers = new Map<number, Container>();
  /** Local grants that the master was told of and the log has not confirmed, with their call's sequence number. */
  readonly #unconfirmed = new Map<number, number>();

  restore(held: readonly HeldContainer[]): void {
    for (const { phase, ...container } of held) {
      this.containers.set(container.id, { ...container, started: phase === "RUNNING" });
    }
  }

  addLocal(granted: Granted, sequence: number): void {
    for (const { id } of granted.containers) this.#unconfirmed.set(id, sequence);
    this.#add(granted);
  }

  /** Returns what is news in the notice, if anything is. */
  apply(notice: Notice): Notice | null {
    switch (notice.type) {
      case "Granted": {
        const news = this.#unconfirmed.size > 0 ? this.#confirm(notice) : notice;
        if (news) this.#add(news);
        return news;
      }
      case "Started":
        this.#change(notice.container, { started: true, ports: notice.ports });
        break;
      case "ExecutionChanged":
        this.#change(notice.container, { opportunistic: notice.opportunistic });
        break;
      case "Ended":
        this.containers.delete(notice.container);
        break;
      case "Finished":
        this.containers.clear();
        break;
    }
    return notice;
  }

  /** Ends the unconfirmed local grants of calls that the log has dealt with. Their nodes are told to stop them. */
  dropSurplus(isAnswered: (sequence: number) => boolean): Ended[] {
    const ended: Ended[] = [];
    for (const [id, sequence] of this.#unconfirmed) {
      const held = this.containers.get(id);
      if (!held || !isAnswered(sequence)) continue;
      this.#unconfirmed.delete(id);
      this.containers.delete(id);
      const { request, role, index } = held;
      const message = "the committer did not accept this local grant";
      ended.push({ type: "Ended", container: id, request, role, index, reason: "KILLED", exitCode: null, message });
    }
    return ended;
  }

  #confirm(granted: Granted): Granted | null {
    const containers = granted.containers.filter(({ id }) => !(isLocalContainer(id) && this.#unconfirmed.delete(id)));
    return containers.length > 0 ? { ...granted, containers } : null;
  }

  #add({ request, role, opportunistic, containers }: Granted): void {
    for (const { id, index, node, gpus } of containers) {
      this.containers.set(id, { id, request, role, index, node, gpus, opportunistic, started: false, ports: noPorts });
    }
  }

  #change(id: number, change: Partial<Container>): void {
    const held = this.containers.get(id);
    if (held) this.containers.set(id, { ...held, ...change });
  }
}
