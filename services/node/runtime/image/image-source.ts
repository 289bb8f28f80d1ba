import { present } from "../../../core/errors.js";
import { type ImageReference, parseImage } from "../../../core/images/reference.js";
import type { StartOrder } from "../../../core/messages.generated.js";
import type { AgentInput } from "../../agent/inputs-and-effects.js";
import { StartFailure } from "../start-failure.js";
import { abortable } from "./abortable.js";
import type { CachedImage, ImageCache, Pull } from "./image-cache.js";
import { findLogin } from "./logins.js";
import { pullImage } from "./pull.js";
import { type RegistryAccess, type ResolvedImage, resolveImage } from "./registry.js";

/** How long a registry's yes or no holds for further containers of the same application. */
const rememberMs = 600_000;

export interface ImageSourceOptions {
  readonly cache: ImageCache;
  readonly secretsFolder: string | undefined;
  readonly insecureRegistries: readonly string[];
  report(input: Extract<AgentInput, { type: "resolved" | "pulling" }>): void;
}

/**
 * Gets a container its image: the digest that the log has for its application, if the registry gives it to its user.
 * The registry is asked for each application, whatever the cache holds.
 */
export class ImageSource {
  readonly #options: ImageSourceOptions;
  readonly #answers = new Map<string, Promise<ResolvedImage>>();
  /** By container, those that wait for the committer's answer. */
  readonly #awaitingPin = new Map<number, (digest: string) => void>();

  constructor(options: ImageSourceOptions) {
    this.#options = options;
  }

  onPinned(container: number, digest: string): void {
    this.#awaitingPin.get(container)?.(digest);
  }

  /** The cache holds the image for the container from then on, even if this rejects. */
  async fetch(order: StartOrder, abort: AbortSignal): Promise<CachedImage & { digest: string }> {
    const { cache, secretsFolder, insecureRegistries, report } = this.#options;
    const { container, user, launch } = order;
    const named = present(parseImage(launch.image ?? ""), "a valid image");
    try {
      const login = await findLogin(secretsFolder, user, named.registry);
      const access = { login, insecure: insecureRegistries.includes(named.registry) };
      const resolve = (digest: string | null): Promise<ResolvedImage> =>
        abortable(this.#resolve(order, { ...named, digest }, access), abort);
      const known = named.digest ?? order.imageDigest;
      let image = await resolve(known);
      const pinned = known ?? (await this.#pin(container, image.digest, abort));
      if (pinned !== image.digest) image = await resolve(pinned);

      const digest = image.manifestDigest;
      if (!cache.has(digest)) report({ type: "pulling", container });
      const pull: Pull = (folder, signal) => pullImage(named, digest, access, folder, signal);
      return { ...(await cache.open(container, image, pull, abort)), digest };
    } catch (cause) {
      const retriable = !(cause instanceof StartFailure) || cause.retriable;
      throw new StartFailure(`the image ${launch.image}: ${(cause as Error).message}`, { retriable, cause });
    }
  }

  #resolve(order: StartOrder, reference: ImageReference, access: RegistryAccess): Promise<ResolvedImage> {
    const { user, application, openedAtMs, launch } = order;
    const keyOf = (digest: string | null): string =>
      JSON.stringify([user, application, openedAtMs, launch.image, digest, access.login]);
    const key = keyOf(reference.digest);
    const known = this.#answers.get(key);
    if (known) return known;
    const answer = resolveImage(reference, access);
    this.#remember(key, answer);
    answer.then(
      ({ digest }) => this.#remember(keyOf(digest), answer),
      (error) => (error instanceof StartFailure && !error.retriable) || this.#answers.delete(key),
    );
    return answer;
  }

  #remember(key: string, answer: Promise<ResolvedImage>): void {
    this.#answers.set(key, answer);
    setTimeout(() => this.#answers.delete(key), rememberMs).unref();
  }

  #pin(container: number, digest: string, abort: AbortSignal): Promise<string> {
    const answer = new Promise<string>((resolve) => this.#awaitingPin.set(container, resolve));
    this.#options.report({ type: "resolved", container, digest });
    return abortable(answer, abort).finally(() => this.#awaitingPin.delete(container));
  }
}
