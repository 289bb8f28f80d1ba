import { once } from "node:events";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { StartOrder } from "../../core/messages.generated.js";
import { fallbackNote } from "../../core/model/work-folder.js";
import { errorText } from "../../lifecycle/error-text.js";
import { retry } from "../../lifecycle/retry.js";
import type { Ending } from "../agent/inputs-and-effects.js";
import { sizeOf } from "../logs/log-files.js";
import type { Provisioner } from "../runtime/setup/provisioner.js";
import { Refusal } from "./gateway-link.js";
import type { Outbox, Parcel } from "./outbox.js";
import { packOutputs } from "./pack-outputs.js";

/** How long the report of an end waits for a gateway that is away. */
const outagePatienceMs = 30_000;
/** How long it waits for a transfer when the container's room is wanted. The outbox goes on afterwards. */
const stoppedPatienceMs = 1_000;

export interface KeeperOptions {
  readonly outbox: Outbox;
  readonly provisioner: Pick<Provisioner, "placesOf" | "toolWrapper">;
  /** Without a gateway to send them to, logs need no parcel. */
  readonly sendsLogs: boolean;
}

/** Keeps what an ended container leaves: its outputs before its end is reported, and its logs in the background. */
export class Keeper {
  readonly #options: KeeperOptions;
  readonly #closing = new AbortController();

  constructor(options: KeeperOptions) {
    this.#options = options;
  }

  /**
   * Called when the container's processes have ended, and again by the next agent if this one stops first. Gives the
   * ending to report, at once if there are no files to keep. `stopped` aborts when the container is told to stop.
   */
  keep(order: StartOrder, log: string, ending: Ending, stopped: AbortSignal): Ending | Promise<Ending> {
    const { outbox, provisioner, sendsLogs } = this.#options;
    if (sendsLogs && sizeOf(`${log}.stdout`) + sizeOf(`${log}.stderr`) > 0) outbox.add(order, "logs", log);

    const { cwd, cwdOptional, outputs } = order.launch;
    const { workFolder, fallbackMark } = provisioner.placesOf(order.container);
    const fellBack = cwd !== null && cwdOptional && existsSync(fallbackMark);
    const keepsAll = fellBack && outputs.length === 0 && mayHaveFiles(workFolder);
    const keeps = keepsAll || outputs.length > 0;
    const noted = fellBack ? { ...ending, note: fallbackNote(cwd, keeps) } : ending;
    if (!keeps) return noted;
    // A stop that comes from now on is not why the container ended.
    const settled = { ...noted, beforeStop: ending.beforeStop || !stopped.aborted };
    const folder = cwd === null || fellBack ? workFolder : cwd;
    return this.#keepOutputs(order, folder, keepsAll ? ["*"] : outputs, settled, stopped);
  }

  close(): void {
    this.#closing.abort();
  }

  async #keepOutputs(
    order: StartOrder,
    folder: string,
    patterns: readonly string[],
    ending: Ending,
    stopped: AbortSignal,
  ): Promise<Ending> {
    const { outbox, provisioner } = this.#options;
    let parcel = outbox.outputsOf(order);
    let unread: string | null = null;
    if (!parcel) {
      const archive = outbox.archivePath(order);
      try {
        const wrapper = await provisioner.toolWrapper(order);
        unread = await packOutputs({ folder, patterns, wrapper }, archive, this.#closing.signal);
        parcel = outbox.add(order, "outputs", archive);
      } catch (error) {
        if (!this.#closing.signal.aborted) rmSync(archive, { force: true });
        return failed(ending, `its outputs could not be kept: ${errorText(error)}`);
      }
    }
    const unsent = await this.#send(parcel, stopped);
    const sent = unsent === null ? ending : withNote(ending, `its outputs are only on its node so far: ${unsent}`);
    return unread === null ? sent : failed(sent, `some of its outputs could not be kept: ${unread}`);
  }

  /** Resolves with why the gateway does not have the parcel, or null once it does. */
  async #send(parcel: Parcel, stopped: AbortSignal): Promise<string | null> {
    const waiting = new AbortController();
    const { signal } = waiting;
    let firstFailureMs: number | undefined;
    const isRetriable = (error: unknown): boolean => {
      firstFailureMs ??= performance.now();
      // The gateway does not know a local start until that is logged.
      const mayPass = !(error instanceof Refusal) || error.status === 404;
      return mayPass && !this.#closing.signal.aborted && performance.now() - firstFailureMs < outagePatienceMs;
    };
    const backOff = { firstDelayMs: 100, longestDelayMs: 2_000 };
    const sent = retry(() => this.#options.outbox.send(parcel), { backOff, isRetriable, signal });
    const hurried = async (): Promise<string> => {
      if (!stopped.aborted) await once(stopped, "abort", { signal });
      return sleep(stoppedPatienceMs, "they are being sent", { signal });
    };
    return Promise.race([sent.then(() => null), hurried()])
      .catch(errorText)
      .finally(() => waiting.abort());
  }
}

/** A folder that the agent may not list is left for the container's own account to look at. */
function mayHaveFiles(folder: string): boolean {
  try {
    return readdirSync(folder).length > 0;
  } catch {
    return existsSync(folder);
  }
}

/** A container whose results are lost has not completed. */
function failed(ending: Ending, note: string): Ending {
  return withNote(ending.reason === "COMPLETED" ? { ...ending, reason: "FAILED" } : ending, note);
}

function withNote(ending: Ending, note: string): Ending {
  return { ...ending, note: ending.note ? `${ending.note}; ${note}` : note };
}
