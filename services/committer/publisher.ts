import type { Logger } from "pino";
import type { Bus, Outgoing } from "../platform/bus/bus.js";
import { type Clock, sleep } from "../platform/clock.js";
import { errorText } from "../platform/store/error-text.js";
import type { Leader, Output } from "./leader.js";

/** Far below what the bus can buffer. */
const defaultWindowBytes = 16 * 1024 * 1024;
const slicesPerWindow = 4;
/** Counted for each message on top of its value, so that the window bounds their number too. */
const messageOverheadBytes = 100;
const firstRetryMs = 20;
const longestRetryMs = 1_000;

export interface PublisherOptions {
  readonly leader: Pick<Leader, "takeOutput" | "published">;
  readonly bus: Pick<Bus, "send">;
  readonly clock: Clock;
  readonly log: Logger;
  /** No further slice is sent while this much is unacknowledged. */
  readonly windowBytes?: number | undefined;
  /** The bus has acknowledged a slice, so the publisher may no longer be `full`. */
  onProgress(): void;
  /** For what the leader throws. A failed send is never an error. */
  onError(error: unknown): void;
}

/** One call of `Bus.send`. */
interface Slice {
  readonly messages: Outgoing[];
  bytes: number;
  /** The revision of the output that this slice is the last of. */
  completes: number | null;
}

interface SentSlice {
  readonly slice: Slice;
  /** Null once the bus has the slice, or else why it does not. It never rejects. */
  readonly failure: Promise<string | null>;
}

/**
 * Sends a leader's output through a sliding window. When a send fails, it goes back to that slice and sends all from
 * there again, for as long as it takes: the output is already durable, so another leader could only try the same.
 * Readers drop the repeats by their numbers.
 */
export class Publisher {
  readonly #options: PublisherOptions;
  readonly #windowBytes: number;
  readonly #stopping = new AbortController();
  /** Both oldest first, and all that is in flight is older than all that is unsent. */
  #inFlight: SentSlice[] = [];
  #unsent: Slice[] = [];
  #inFlightBytes = 0;
  #backingOff = false;
  #stopped = false;
  /** Null while nothing is in flight. */
  #acknowledging: Promise<void> | null = null;

  constructor(options: PublisherOptions) {
    this.#options = options;
    this.#windowBytes = options.windowBytes ?? defaultWindowBytes;
  }

  /** Whether more output would have to wait. The leader should then be given no input. */
  get full(): boolean {
    return this.#backingOff || this.#inFlightBytes >= this.#windowBytes;
  }

  /** Sends as much of the leader's output as the window allows. The rest follows as acknowledgements come. */
  publish(): void {
    const { leader, bus } = this.#options;
    while (!this.full && !this.#stopped) {
      if (this.#unsent.length === 0) this.#unsent = slicesOf(leader.takeOutput(), this.#windowBytes / slicesPerWindow);
      const slice = this.#unsent.shift();
      if (slice === undefined) return;
      this.#inFlight.push({ slice, failure: bus.send(slice.messages).then(() => null, errorText) });
      this.#inFlightBytes += slice.bytes;
      this.#acknowledging ??= this.#awaitAcknowledgements().catch(this.#options.onError);
    }
  }

  /** Resolves once the bus has all the output so far. */
  async flushed(): Promise<void> {
    await this.#acknowledging;
  }

  /** Sends nothing more, and tells the leader nothing more. */
  stop(): void {
    this.#stopped = true;
    this.#stopping.abort();
  }

  async #awaitAcknowledgements(): Promise<void> {
    const { leader, log, onProgress } = this.#options;
    let failures = 0;
    for (let oldest = this.#inFlight[0]; oldest !== undefined; oldest = this.#inFlight[0]) {
      const cause = await oldest.failure;
      if (this.#stopped) return;
      if (cause !== null) {
        if (failures % 30 === 0) log.warn({ cause }, "cannot publish; trying again");
        await this.#goBack(Math.min(firstRetryMs * 2 ** failures++, longestRetryMs));
        continue;
      }
      failures = 0;
      this.#inFlight.shift();
      this.#inFlightBytes -= oldest.slice.bytes;
      if (oldest.slice.completes !== null) leader.published(oldest.slice.completes);
      this.publish();
      onProgress();
    }
    this.#acknowledging = null;
  }

  /** It first lets the later sends settle, so that the bus never buffers a slice twice. */
  async #goBack(delayMs: number): Promise<void> {
    this.#backingOff = true;
    await Promise.all(this.#inFlight.map(({ failure }) => failure));
    await sleep(this.#options.clock, delayMs, this.#stopping.signal);
    this.#unsent = this.#inFlight.map(({ slice }) => slice).concat(this.#unsent);
    this.#inFlight = [];
    this.#inFlightBytes = 0;
    this.#backingOff = false;
    this.publish();
  }
}

/** A message that is larger than `sliceBytes` gets a slice of its own. */
function slicesOf(output: Output | null, sliceBytes: number): Slice[] {
  if (output === null) return [];
  let last: Slice = { messages: [], bytes: 0, completes: null };
  const slices = [last];
  for (const message of output.messages) {
    const bytes = message.value.length + messageOverheadBytes;
    if (last.bytes > 0 && last.bytes + bytes > sliceBytes) {
      last = { messages: [], bytes: 0, completes: null };
      slices.push(last);
    }
    last.messages.push(message);
    last.bytes += bytes;
  }
  last.completes = output.revision;
  return slices;
}
