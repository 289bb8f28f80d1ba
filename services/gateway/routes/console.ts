import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import type { FastifyReply, FastifyRequest } from "fastify";
import { HttpError } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";

/** By way of the package's root, so that it is the same folder from the source and from the build. */
const folder = new URL("../../../dist/console/", import.meta.url);

const contentTypes = new Map([
  [".html", "text/html; charset=utf-8"],
  [".js", "text/javascript; charset=utf-8"],
  [".css", "text/css; charset=utf-8"],
  [".svg", "image/svg+xml"],
]);

/** The page holds a token, so it may run only its own scripts, talk only to its gateway, and parse no markup. */
const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

/** The emulator writes its own style sheets. Styles can load nothing from another host here either. */
const terminalPolicy = policy.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'");

/** The files are the same on every cluster, and need no token. */
export function addConsoleRoutes(routes: Routes): void {
  const page = { config: { role: null }, schema: { hide: true } };
  routes.get("/", page, (request, reply) => sendFile("index.html", request, reply));
  routes.get("/terminal", page, (request, reply) => sendFile("terminal.html", request, reply));
  routes.get<{ Params: { "*": string } }>("/console/*", page, (request, reply) =>
    sendFile(request.params["*"], request, reply),
  );
}

async function sendFile(name: string, request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
  const type = /^[a-z-]+\.[a-z]+$/.test(name) ? contentTypes.get(extname(name)) : undefined;
  const bytes = type && (await readFile(new URL(name, folder)).catch(() => null));
  if (!type || !bytes) {
    const message =
      name === "index.html" ? "the console is not built: run npm run build" : "the console has no such file";
    throw new HttpError("NOT_FOUND", message);
  }
  const etag = `"${createHash("sha256").update(bytes).digest("base64url")}"`;
  reply.headers({
    etag,
    "cache-control": "no-cache",
    "content-security-policy": name === "terminal.html" ? terminalPolicy : policy,
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
  });
  return request.headers["if-none-match"] === etag ? reply.code(304).send() : reply.type(type).send(bytes);
}
