// Asks a registry what an image's name means. This is on the path of a start, where skopeo would take as long as runc
// does. It is also the proof that a user may have an image that is already in the cache.

import { createHash } from "node:crypto";
import * as z from "zod";
import { dockerHub, type ImageReference } from "../../../core/images/reference.js";
import { StartFailure } from "../start-failure.js";

/** One platform's image. */
export interface ResolvedImage {
  /** Of what the name points to, which may be an index of several platforms. This is what is logged. */
  readonly digest: string;
  /** Of this node's platform. The cache goes by it. */
  readonly manifestDigest: string;
  readonly compressedBytes: number;
}

export interface RegistryAccess {
  /** USER:PASSWORD in base64, or null without a login. */
  readonly login: string | null;
  readonly insecure: boolean;
}

const timeoutMs = 30_000;
/** The most that the distribution specification asks registries to take. */
const mostAnswerBytes = 4 * 2 ** 20;
const accept = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

const architectures: Readonly<Record<string, string>> = { x64: "amd64", ppc64: "ppc64le", ia32: "386" };
export const ownPlatform = `linux/${architectures[process.arch] ?? process.arch}`;

const platform = z.object({ os: z.string(), architecture: z.string() });
const descriptor = z.object({ digest: z.string().regex(/^sha256:[0-9a-f]{64}$/), size: z.number() });
const manifest = z.object({ layers: z.array(descriptor) });
const index = z.object({ manifests: z.array(descriptor.extend({ platform: platform.optional() })) });
const tokenAnswer = z.object({ token: z.string().optional(), access_token: z.string().optional() });
const errorAnswer = z.object({ errors: z.array(z.object({ code: z.string(), message: z.string().optional() })) });

export function wrongPlatform(offered: readonly string[]): StartFailure {
  const message = `it is for ${offered.join(", ") || "no platform"}, and this node is ${ownPlatform}`;
  return new StartFailure(message, { retriable: false });
}

export async function resolveImage(reference: ImageReference, access: RegistryAccess): Promise<ResolvedImage> {
  const repository = new Repository(reference, access);
  const top = await repository.manifest(reference.digest ?? reference.tag);
  const platforms = index.safeParse(top.content).data?.manifests.map(({ digest, platform }) => {
    return { digest, name: `${platform?.os ?? "unknown"}/${platform?.architecture}` };
  });
  const chosen = platforms?.find(({ name }) => name === ownPlatform);
  if (platforms && !chosen) throw wrongPlatform(platforms.flatMap(({ name }) => (/^unknown/.test(name) ? [] : name)));
  const own = chosen ? await repository.manifest(chosen.digest) : top;
  const layers = manifest.safeParse(own.content).data?.layers;
  if (!layers) throw new StartFailure("it is not an OCI or Docker image", { retriable: false });
  const compressedBytes = layers.reduce((sum, { size }) => sum + size, 0);
  return { digest: top.digest, manifestDigest: own.digest, compressedBytes };
}

class Repository {
  readonly #name: string;
  readonly #url: string;
  readonly #access: RegistryAccess;
  #authorization: string | null = null;

  constructor({ registry, repository }: ImageReference, access: RegistryAccess) {
    const host = registry === dockerHub ? "registry-1.docker.io" : registry;
    this.#name = repository;
    this.#url = `${access.insecure ? "http" : "https"}://${host}/v2/${repository}`;
    this.#access = access;
  }

  async manifest(tagOrDigest: string): Promise<{ digest: string; content: unknown }> {
    const url = `${this.#url}/manifests/${tagOrDigest}`;
    let answer = await get(url, this.#authorization);
    if (answer.status === 401 && this.#authorization === null) {
      this.#authorization = await this.#signIn(answer.challenge);
      if (this.#authorization !== null) answer = await get(url, this.#authorization);
    }
    if (answer.status !== 200) throw this.#refusal(answer);
    const digest = `sha256:${createHash("sha256").update(answer.body).digest("hex")}`;
    if (tagOrDigest.startsWith("sha256:") && digest !== tagOrDigest) throw new Error("the registry sent another image");
    return { digest, content: jsonOf(answer) };
  }

  async #signIn(challenge: string): Promise<string | null> {
    const { login, insecure } = this.#access;
    const basic = login && `Basic ${login}`;
    if (!/^bearer /i.test(challenge)) return basic;
    const parameter = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`, "i").exec(challenge)?.[1] ?? "";
    const url = new URL(parameter("realm"));
    if (url.protocol !== "https:" && !insecure) throw new Error("the registry's token service does not use HTTPS");
    url.searchParams.set("service", parameter("service"));
    url.searchParams.set("scope", `repository:${this.#name}:pull`);
    const answer = await get(url.href, basic);
    if (answer.status !== 200) throw this.#refusal(answer);
    const { token, access_token } = tokenAnswer.safeParse(jsonOf(answer)).data ?? {};
    return `Bearer ${token ?? access_token}`;
  }

  #refusal(answer: Answer): StartFailure {
    const { status } = answer;
    const [error] = errorAnswer.safeParse(jsonOf(answer)).data?.errors ?? [];
    const cause = error ? ` (${error.message || error.code})` : "";
    const needsLogin = (status === 401 || status === 403) && this.#access.login === null;
    const hint = needsLogin ? ". If the image is private, the secret named registry needs a login for it" : "";
    const retriable = ![400, 401, 403, 404].includes(status);
    return new StartFailure(`the registry answered ${status}${cause}${hint}`, { retriable });
  }
}

interface Answer {
  readonly status: number;
  readonly challenge: string;
  readonly body: Buffer;
}

async function get(url: string, authorization: string | null): Promise<Answer> {
  try {
    const headers = { accept, "user-agent": "heddle", ...(authorization && { authorization }) };
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(timeoutMs) });
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of response.body ?? []) {
      bytes += chunk.length;
      if (bytes > mostAnswerBytes) throw new Error(`its answer is longer than ${mostAnswerBytes} bytes`);
      chunks.push(chunk);
    }
    const challenge = response.headers.get("www-authenticate") ?? "";
    return { status: response.status, challenge, body: Buffer.concat(chunks) };
  } catch (error) {
    const { message, code = "" } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    const { host } = new URL(url);
    if (!/^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/.test(code)) {
      throw new Error(`cannot reach ${host}: ${message || code}`, { cause: error });
    }
    throw new Error(`${host} does not use HTTPS, and this node was started without --insecure-registry ${host}`);
  }
}

function jsonOf({ body }: Answer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return null;
  }
}
