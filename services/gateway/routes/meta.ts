import { readdir, readFile } from "node:fs/promises";
import type { FastifyReply } from "fastify";
import * as z from "zod";
import { answerProbe, probePaths } from "../../platform/probes.js";
import { HttpError } from "../../platform/relay/http-error.js";
import { pathPart } from "../../platform/relay/http-server.js";
import type { GatewayContext } from "../context.js";
import { describeApi } from "../openapi.js";
import type { Routes } from "../route.js";

const schemaFolder = new URL("../../../schemas/", import.meta.url);
const anyObject = { json: { type: "object" } };

const probeSummaries = {
  "/healthz": "Whether the process runs",
  "/readyz": "Whether it has read the log and can serve",
  "/metrics": "Prometheus metrics",
};

/** What is the same on every cluster, and what supervisors ask. */
export function addMetaRoutes(routes: Routes, { metrics, ready }: GatewayContext): void {
  for (const path of probePaths) {
    const operation = { method: "GET", path, name: path.slice(1), summary: probeSummaries[path] } as const;
    routes.addPublic({ ...operation, responses: { 200: null } }, async (_request, reply) => {
      const { status, contentType, body } = await answerProbe(path, ready(), metrics);
      return reply.code(status).type(contentType).send(body);
    });
  }

  let description: object | undefined;
  routes.addPublic(
    {
      method: "GET",
      path: "/v1/openapi.json",
      name: "describe",
      summary: "This description",
      responses: { 200: anyObject },
    },
    () => {
      description ??= describeApi(routes.operations);
      return description;
    },
  );

  routes.addPublic(
    {
      method: "GET",
      path: "/v1/schemas",
      name: "listSchemas",
      summary: "The names of the schema files",
      responses: { 200: z.object({ files: z.array(z.string()) }) },
    },
    async () => ({ files: await schemaFiles() }),
  );

  routes.addPublic(
    {
      method: "GET",
      path: "/v1/schemas/:file",
      name: "getSchema",
      summary: "One schema file",
      responses: { 200: anyObject },
    },
    (request, reply) => sendSchema(pathPart(request, "file"), reply),
  );
}

async function schemaFiles(): Promise<string[]> {
  return (await readdir(schemaFolder)).filter((file) => /\.(avsc|json)$/.test(file)).sort();
}

async function sendSchema(file: string, reply: FastifyReply): Promise<FastifyReply> {
  const files = await schemaFiles();
  if (!files.includes(file)) throw new HttpError("NOT_FOUND", `the schema files are ${files.join(", ")}`);
  return reply.type("application/json").send(await readFile(new URL(file, schemaFolder)));
}
