import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { limits } from "../../core/limits.js";
import type { StartOrder } from "../../core/messages.generated.js";
import { formatBytes } from "../../formats/units.js";
import { errorText } from "../../lifecycle/error-text.js";
import { retry } from "../../lifecycle/retry.js";
import type { Artifacts, Destination, Source } from "../runtime/setup/artifacts.js";
import { type GatewayLink, Outage, Refusal } from "./gateway-link.js";
import { runTool } from "./tool.js";

/** So long may the gateway be away, or not know the container, before the start fails. */
const patienceMs = 300_000;

/**
 * One tar reads all the archives. It makes links that leave the folder only at its end, so no archive can write
 * through one, not even through another archive's. The files get the present time, since the archives hold none.
 */
const unpackScript = 'cd -- "$1" && exec tar --ignore-zeros --no-same-owner --no-same-permissions -xmf -';

/** Gives a container its copy of an upload. The archives share the cache of artifacts, each under its user's name. */
export class Uploads {
  readonly #cache: Artifacts;
  readonly #gateway: GatewayLink | null;

  constructor(cache: Artifacts, gateway: GatewayLink | null) {
    this.#cache = cache;
    this.#gateway = gateway;
  }

  async install(order: StartOrder, { folder, wrapper }: Destination, signal: AbortSignal): Promise<void> {
    const tar = runTool(wrapper, unpackScript, [folder], signal);
    let problem: unknown = null;
    await pipeline(this.#archives(order, signal), tar.stdin).catch((error: NodeJS.ErrnoException) => {
      // tar has given up, and says why.
      if (error.code === "EPIPE" || error.code === "ERR_STREAM_PREMATURE_CLOSE") return;
      problem = error;
      tar.kill();
    });
    tar.stdout.resume();
    const failure = await tar.failure;
    if (problem) throw new Error(`its upload: ${errorText(problem)}`, { cause: problem });
    if (failure) throw new Error(`its upload cannot be unpacked: ${failure}`);
  }

  async *#archives(order: StartOrder, signal: AbortSignal): AsyncIterable<Buffer> {
    let bytes = 0;
    for (const sha256 of order.launch.upload) {
      const { file, release } = await this.#obtain(order, sha256, signal);
      try {
        for await (const chunk of await decompressed(file)) {
          bytes += chunk.length;
          if (bytes > limits.uploadBytes) throw new Error(`it unpacks to over ${formatBytes(limits.uploadBytes)}`);
          yield chunk;
        }
      } finally {
        release();
      }
    }
  }

  #obtain(order: StartOrder, sha256: string, signal: AbortSignal): ReturnType<Artifacts["hold"]> {
    const gateway = this.#gateway;
    if (!gateway) throw new Error("this node was started without --gateway-url, so it cannot get files");
    const source: Source = {
      // Knowing an upload's hash, as anyone who reads the log does, must not give its content to another user.
      name: `${createHash("sha256").update(order.user).digest("hex")}-${sha256}`,
      origin: "gateway",
      sha256,
      open: (closing) => gateway.download(order, sha256, closing),
    };
    let firstFailureMs: number | undefined;
    // A download is shared, so 403 can be about another container, which has ended. A local start is 404 until it is logged.
    const isRetriable = (error: unknown): boolean => {
      firstFailureMs ??= performance.now();
      const mayPass = error instanceof Outage || (error instanceof Refusal && [403, 404].includes(error.status));
      return mayPass && performance.now() - firstFailureMs < patienceMs;
    };
    const backOff = { firstDelayMs: 100, longestDelayMs: 10_000, jitter: true };
    return retry(() => this.#cache.hold(source, signal), { backOff, isRetriable, signal });
  }
}

async function decompressed(file: string): Promise<AsyncIterable<Buffer>> {
  const isGzipped = (await buffer(createReadStream(file, { end: 1 }))).toString("hex") === "1f8b";
  const content = createReadStream(file);
  return isGzipped ? content.compose(createGunzip()) : content;
}
