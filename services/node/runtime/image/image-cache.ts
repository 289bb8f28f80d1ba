import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, statSync, utimes, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { present } from "../../../core/errors.js";
import { formatMemory } from "../../../formats/units.js";
import { removeWorkFolder } from "../setup/work-folders.js";
import { StartFailure } from "../start-failure.js";
import { abortable } from "./abortable.js";
import { type ImageConfig, runTool } from "./pull.js";
import type { ResolvedImage } from "./registry.js";

const pullTimeoutMs = 3_600_000;
/** How often a pull is measured, since nothing tells beforehand how large an image is once it is unpacked. */
const measureEveryMs = 2_000;
const descriptionFile = "image.json";

export interface CachedImage {
  readonly rootfs: string;
  readonly config: ImageConfig;
}

/** Fills the folder's `rootfs`. */
export type Pull = (folder: string, abort: AbortSignal) => Promise<ImageConfig>;

interface Description {
  readonly bytes: number;
  readonly config: ImageConfig;
}

interface RunningPull {
  readonly done: Promise<void>;
  readonly controller: AbortController;
  /** What it takes on the disk so far, or is about to. */
  bytes: number;
}

/**
 * The unpacked images of a node, each in a folder named for its manifest's digest. A folder gets that name only when it
 * is whole. To stay within its space, the cache drops the images that no container holds, least recently used first.
 */
export class ImageCache {
  readonly #folder: string;
  readonly #spaceBytes: number;
  /** By digest, the least recently used first. */
  readonly #images = new Map<string, Description>();
  readonly #pulls = new Map<string, RunningPull>();
  /** The digest that each container runs, or waits for. */
  readonly #held = new Map<number, string>();

  constructor(folder: string, spaceBytes: number) {
    this.#folder = folder;
    this.#spaceBytes = spaceBytes;
    const usedAtMs = (name: string): number => statSync(join(folder, name)).mtimeMs;
    for (const name of readdirSync(folder).sort((a, b) => usedAtMs(a) - usedAtMs(b))) {
      const description = name.startsWith("sha256:") ? readDescription(join(folder, name)) : null;
      if (description) this.#images.set(name, description);
      else this.#discard(name);
    }
  }

  has(digest: string): boolean {
    return this.#images.has(digest);
  }

  /** Keeps the image until `release`. */
  hold(container: number, digest: string): void {
    this.#held.set(container, digest);
  }

  release(container: number): void {
    const digest = this.#held.get(container);
    this.#held.delete(container);
    if (digest === undefined || !this.#pulls.has(digest) || [...this.#held.values()].includes(digest)) return;
    this.#pulls.get(digest)?.controller.abort();
    this.#pulls.delete(digest);
  }

  /** Holds the image for the container, even if this rejects. Containers that want one image share a pull. */
  async open(container: number, image: ResolvedImage, pull: Pull, abort: AbortSignal): Promise<CachedImage> {
    const digest = image.manifestDigest;
    this.hold(container, digest);
    let description = this.#images.get(digest);
    for (; description === undefined; description = this.#images.get(digest)) {
      const shared = this.#pulls.get(digest);
      // Another user's pull can fail for reasons of its own, so this one then tries for itself.
      await abortable(shared?.done.catch(rethrowIfFinal) ?? this.#startPull(image, pull), abort);
    }
    this.#images.delete(digest);
    this.#images.set(digest, description);
    utimes(join(this.#folder, digest), new Date(), new Date(), () => {});
    return this.get(digest);
  }

  /** One that a container holds. */
  get(digest: string): CachedImage {
    const { config } = present(this.#images.get(digest), "a held image");
    return { rootfs: join(this.#folder, digest, "rootfs"), config };
  }

  #startPull({ manifestDigest: digest, compressedBytes }: ResolvedImage, pull: Pull): Promise<void> {
    const running: RunningPull = {
      controller: new AbortController(),
      bytes: compressedBytes,
      done: Promise.resolve()
        .then(() => this.#fill(digest, running, pull))
        .finally(() => this.#pulls.get(digest) === running && this.#pulls.delete(digest)),
    };
    this.#pulls.set(digest, running);
    return running.done;
  }

  async #fill(digest: string, running: RunningPull, pull: Pull): Promise<void> {
    const { controller } = running;
    const name = `pull-${randomUUID()}`;
    const folder = join(this.#folder, name);
    this.#makeRoom();
    mkdirSync(folder);
    const timer = setTimeout(() => controller.abort(new Error("its pull took more than an hour")), pullTimeoutMs);
    this.#watchSize(folder, running).catch((error) => controller.abort(error));
    try {
      const config = await pull(folder, controller.signal);
      const bytes = await bytesIn(folder);
      // Without this, a power cut could leave an image with empty files under its final name.
      await runTool(["sync", "--file-system", "."], folder);
      controller.signal.throwIfAborted();
      running.bytes = bytes;
      this.#makeRoom();
      writeFileSync(join(folder, descriptionFile), JSON.stringify({ bytes, config }));
      renameSync(folder, join(this.#folder, digest));
      this.#images.set(digest, { bytes, config });
      running.bytes = 0;
    } finally {
      clearTimeout(timer);
      controller.abort();
      removeWorkFolder(folder);
    }
  }

  async #watchSize(folder: string, running: RunningPull): Promise<void> {
    const { signal } = running.controller;
    for (;;) {
      await sleep(measureEveryMs, null, { signal });
      const bytes = await bytesIn(folder);
      signal.throwIfAborted();
      running.bytes = Math.max(running.bytes, bytes);
      this.#makeRoom();
    }
  }

  /** Drops nothing if that would not be enough. */
  #makeRoom(): void {
    const sum = (things: Iterable<{ bytes: number }>): number => [...things].reduce((all, { bytes }) => all + bytes, 0);
    const held = new Set(this.#held.values());
    const idle = [...this.#images].filter(([digest]) => !held.has(digest));
    let excess = sum(this.#images.values()) + sum(this.#pulls.values()) - this.#spaceBytes;
    if (excess > sum(idle.map(([, description]) => description))) {
      const space = formatMemory(Math.floor(this.#spaceBytes / 2 ** 20));
      throw new Error(`it does not fit in this node's --image-space of ${space}, beside the images that are in use`);
    }
    for (const [digest, { bytes }] of idle) {
      if (excess <= 0) return;
      excess -= bytes;
      this.#images.delete(digest);
      this.#discard(digest);
    }
  }

  /** The name is free at once, and the removal takes its time. */
  #discard(name: string): void {
    const gone = join(this.#folder, `gone-${randomUUID()}`);
    renameSync(join(this.#folder, name), gone);
    removeWorkFolder(gone);
  }
}

function rethrowIfFinal(error: unknown): void {
  if (error instanceof StartFailure && !error.retriable) throw error;
}

function readDescription(folder: string): Description | null {
  try {
    return JSON.parse(readFileSync(join(folder, descriptionFile), "utf8"));
  } catch {
    return null;
  }
}

/** du fails over a file that vanishes while it counts, and still gives the sum. */
async function bytesIn(folder: string): Promise<number> {
  const output = await runTool(["du", "--summarize", "--block-size=1", "."], folder).catch((error) => error.output);
  return Number.parseInt(output, 10) || 0;
}
