import type { Logger } from "pino";
import { present } from "../core/errors.js";
import type { Clock } from "../lifecycle/clock.js";
import { errorText } from "../lifecycle/error-text.js";
import { outageBackOff, retry, warnOfOutage } from "../lifecycle/retry.js";
import type { Bus, Outgoing } from "../platform/bus/bus.js";
import type { Leader, Output } from "./leader.js";

/** Far below what the bus can buffer. */
const defaultWindowBytes = 16 * 1024 * 1024;
const slicesPerWindow = 4;
/** Counted for each message on top of its value, so that the window bounds their number too. */
const messageOverheadBytes = 100;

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
    const { leader } = this.#options;
    while (!this.full && !this.#stopping.signal.aborted) {
      if (this.#unsent.length === 0) this.#unsent = slicesOf(leader.takeOutput(), this.#windowBytes / slicesPerWindow);
      const slice = this.#unsent.shift();
      if (slice === undefined) return;
      this.#inFlight.push(this.#send(slice));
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
    this.#stopping.abort();
  }

  async #awaitAcknowledgements(): Promise<void> {
    const { leader, clock, log, onProgress } = this.#options;
    const { signal } = this.#stopping;
    const options = { backOff: outageBackOff, onRetry: warnOfOutage(log, "cannot publish"), signal, clock };
    while (this.#inFlight.length > 0) {
      // Every failure is retried, so it rejects only once the publisher is stopped.
      await retry(() => this.#oldestAcknowledged(), options).catch(() => {});
      if (signal.aborted) return;
      const { slice } = present(this.#inFlight.shift(), "the oldest slice");
      this.#inFlightBytes -= slice.bytes;
      if (slice.completes !== null) leader.published(slice.completes);
      this.publish();
      onProgress();
    }
    this.#acknowledging = null;
  }

  /** One attempt at the oldest slice. If the last attempt failed, all from that slice on is first sent again. */
  async #oldestAcknowledged(): Promise<void> {
    if (this.#backingOff) this.#goBack();
    const cause = await present(this.#inFlight[0], "the oldest slice").failure;
    if (cause === null || this.#stopping.signal.aborted) return;
    this.#backingOff = true;
    // The later sends settle first, so that the bus never buffers a slice twice.
    await Promise.all(this.#inFlight.map(({ failure }) => failure));
    throw new Error(cause);
  }

  #goBack(): void {
    const slices = this.#inFlight.map(({ slice }) => slice);
    this.#inFlight = slices.map((slice) => this.#send(slice));
    this.#backingOff = false;
  }

  #send(slice: Slice): SentSlice {
    return { slice, failure: this.#options.bus.send(slice.messages).then(() => null, errorText) };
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
