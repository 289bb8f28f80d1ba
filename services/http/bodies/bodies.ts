/**
 * Request bodies, received and parsed so that no caller's can hold up the others. A small body is parsed at once. A
 * larger one counts against its sender's share of memory, and is parsed on a worker thread.
 */
import type { Readable } from "node:stream";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { limits } from "../../core/limits.js";
import type { CallBody } from "../../core/messages.generated.js";
import { HttpError } from "../http-error.js";
import {
  type BodyFormat,
  type Caller,
  isQuickToParse,
  type Parsed,
  parseBody,
  parseJsonObject,
  smallJsonBytes,
} from "./parse.js";
import { ParserPool } from "./parser-pool.js";
import { ParserThread } from "./parser-thread.js";

declare module "fastify" {
  interface FastifyInstance {
    bodies: Bodies;
  }
}

const mostBytesOfUser = 8 * limits.bodyBytes;
const mostBytesOfAll = 3 * mostBytesOfUser;

export class Bodies {
  readonly #pool = new ParserPool([new ParserThread(), new ParserThread()]);
  readonly #heldByRequest = new Map<FastifyRequest, number>();
  readonly #heldByUser = new Map<string, number>();
  #heldByAll = 0;

  /** Each route knows what it takes, so the content type is ignored, and `curl -d` works without one. */
  attachTo(server: FastifyInstance): void {
    server.decorate<Bodies>("bodies", this);
    server.removeAllContentTypeParsers();
    server.addContentTypeParser("*", async (request: FastifyRequest, stream: Readable) =>
      request.routeOptions.config.streamsBody ? undefined : this.#receive(request, stream),
    );
    // Unlike onResponse, this also runs when the caller has hung up.
    server.addHook("onSend", (request, _reply, _payload, done) => {
      this.#release(request);
      done();
    });
    server.addHook("onClose", () => this.#pool.close());
  }

  async read<const Format extends BodyFormat>(request: FastifyRequest, format: Format): Promise<Parsed<Format>> {
    const bytes = bytesOf(request.body);
    try {
      if (isQuickToParse(bytes, format)) return (await parseBody(bytes, format)) as Parsed<Format>;
      return (await this.#pool.parse(request.identity.user, { bytes, format })) as Parsed<Format>;
    } finally {
      request.body = undefined;
      this.#release(request);
    }
  }

  /** A body that is not kept is still read to its end, or the caller would see a broken connection and no reason. */
  #receive(request: FastifyRequest, stream: Readable): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      if (Number(request.headers["content-length"]) > limits.bodyBytes) throw tooLarge(limits.bodyBytes);
      let chunks: Buffer[] | null = request.is404 ? null : [];
      let sizeBytes = 0;
      const discard = (): void => {
        chunks = null;
        this.#release(request);
      };
      stream.on("data", (chunk: Buffer) => {
        sizeBytes += chunk.length;
        if (sizeBytes > limits.bodyBytes) reject(tooLarge(limits.bodyBytes));
        if (chunks && sizeBytes <= limits.bodyBytes && this.#hold(request, sizeBytes)) chunks.push(chunk);
        else discard();
      });
      stream.on("end", () => {
        if (chunks || request.is404) resolve(Buffer.concat(chunks?.splice(0) ?? []));
        else reject(new HttpError("UNAVAILABLE", "too many large bodies are being read at once. Repeat the call."));
      });
      stream.on("error", () => {
        discard();
        reject(new HttpError("INVALID", "the connection ended before the body did"));
      });
    });
  }

  /** Raises what the request holds to `sizeBytes`, if there is room. */
  #hold(request: FastifyRequest, sizeBytes: number): boolean {
    if (sizeBytes <= smallJsonBytes) return true;
    const { user } = request.identity;
    const moreBytes = sizeBytes - (this.#heldByRequest.get(request) ?? 0);
    const userBytes = (this.#heldByUser.get(user) ?? 0) + moreBytes;
    if (userBytes > mostBytesOfUser || this.#heldByAll + moreBytes > mostBytesOfAll) return false;
    this.#heldByRequest.set(request, sizeBytes);
    this.#heldByUser.set(user, userBytes);
    this.#heldByAll += moreBytes;
    return true;
  }

  #release(request: FastifyRequest): void {
    const bytes = this.#heldByRequest.get(request);
    if (bytes === undefined) return;
    const { user } = request.identity;
    const userBytes = (this.#heldByUser.get(user) ?? 0) - bytes;
    this.#heldByRequest.delete(request);
    this.#heldByAll -= bytes;
    if (userBytes > 0) this.#heldByUser.set(user, userBytes);
    else this.#heldByUser.delete(user);
  }
}

export function readCall<const Type extends CallBody["type"]>(
  request: FastifyRequest,
  caller: Caller,
  type: Type,
): Promise<Parsed<{ kind: "call"; type: Type; caller: Caller }>> {
  return request.server.bodies.read(request, { kind: "call", type, caller });
}

/** For a route whose body is a few settings. */
export function readSmallObject(body: unknown): Record<string, unknown> {
  const bytes = bytesOf(body);
  if (bytes.length > smallJsonBytes) throw tooLarge(smallJsonBytes);
  return parseJsonObject(bytes);
}

function bytesOf(body: unknown): Buffer {
  return body instanceof Buffer ? body : Buffer.alloc(0);
}

function tooLarge(mostBytes: number): HttpError {
  return new HttpError("TOO_LARGE", `a body may take ${mostBytes} bytes`);
}
