import { present } from "../../core/errors.js";
import type { Announcement, Batch } from "../../core/messages.generated.js";
import type { State } from "../../core/state.js";
import { codecs } from "../../platform/codec/codecs.js";
import type { FaultyBus } from "./faulty-bus.js";
import type { FaultyStore } from "./faulty-store.js";
import type { Process } from "./process.js";
import type { Witness } from "./witness.js";
import type { World } from "./world.js";

/** What every party is given. */
export interface Surroundings {
  readonly world: World;
  readonly bus: FaultyBus;
  readonly store: FaultyStore;
  readonly witness: Witness;
}

export interface Follower {
  readonly state: State;
  apply(batch: Batch, hash: Buffer): void;
  announce(announcement: Announcement): void;
  caughtUp(): void;
}

export function catchUp({ witness }: Surroundings, follower: Pick<Follower, "state" | "apply">): void {
  for (const { batch, hash } of witness.log.slice(follower.state.revision)) follower.apply(batch, hash);
}

/** As `followLog`: from `events`, with gaps filled from the store. It starts at the log's end, and returns its stop. */
export function follow(around: Surroundings, process: Process, follower: Follower): () => void {
  const { bus, store, witness } = around;
  const { state } = follower;
  let following = true;
  let filling = false;
  const fill = (): void => {
    if (filling) return;
    filling = true;
    store.whenReachable(process, () => {
      filling = false;
      if (!following) return;
      catchUp(around, follower);
      follower.caughtUp();
    });
  };
  const close = bus.read(process, [{ topic: "events", partition: 0, from: "end" }], (messages) => {
    const before = state.revision;
    for (const { value } of messages) {
      if (codecs.Announcement.matches(value)) {
        const announcement = codecs.Announcement.decode(value);
        if (announcement.revision > state.revision) fill();
        if (announcement.revision === state.revision) follower.announce(announcement);
        continue;
      }
      // The witness has decoded it already, and has seen to it that it is in the log.
      const { batch, hash } = present(
        witness.log.findLast(({ bytes }) => bytes === value),
        "a published batch",
      );
      if (batch.revision === state.revision + 1) follower.apply(batch, hash);
      else if (batch.revision > state.revision) fill();
    }
    if (state.revision > before) follower.caughtUp();
  });
  fill();
  return () => {
    following = false;
    close();
  };
}
