import { setImmediate } from "node:timers/promises";

/** Lets one caller go on in each turn of the event loop, so that a burst of starts leaves time for heartbeats. */
export class Pacer {
  #last: Promise<void> = Promise.resolve();

  turn(): Promise<void> {
    this.#last = this.#last.then(() => setImmediate());
    return this.#last;
  }
}
