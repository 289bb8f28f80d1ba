import type { Resources } from "../core/messages.generated.js";
import type { Held } from "./ledger.js";
import { Room } from "./room.js";

/**
 * The opportunistic containers that must be gone before every guaranteed one fits. Those that are already stopping
 * are counted first, then the most recently started. `containers` lists those with a process in order of start.
 */
export function inTheWay(capacity: Resources, containers: Iterable<Held>): Held[] {
  const room = new Room(capacity);
  const stopping: Held[] = [];
  const running: Held[] = [];
  for (const held of containers) {
    const opportunistic = held.execution === "OPPORTUNISTIC";
    if (opportunistic && held.phase === "waiting") continue;
    room.take(held);
    if (opportunistic) (held.stopping ? stopping : running).push(held);
  }

  const chosen: Held[] = [];
  for (const held of [...stopping, ...running.reverse()]) {
    if (!room.isShortOf(held)) continue;
    room.give(held);
    chosen.push(held);
  }

  // A large container chosen late can make a small one chosen early needless.
  return chosen.reverse().filter((held) => {
    if (!room.fits(held)) return true;
    room.take(held);
    return false;
  });
}
