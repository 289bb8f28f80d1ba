import { readdir, readFile } from "node:fs/promises";
import type { FastifyReply } from "fastify";
import * as z from "zod";
import { text } from "../../api/fields.js";
import { HttpError } from "../../http/http-error.js";
import { answerProbe, probePaths } from "../../http/probes.js";
import type { Routes } from "../../http/routes.js";
import type { GatewayContext } from "../context.js";

const schemaFolder = new URL("../../../schemas/", import.meta.url);
const anyObject: z.ZodType = z.looseObject({});

const probeSummaries = {
  "/healthz": "Whether the process runs",
  "/readyz": "Whether it has read the log and can serve",
  "/metrics": "Prometheus metrics",
};

/** What is the same on every cluster, and what supervisors ask. */
export function addMetaRoutes(routes: Routes, { metrics, ready }: GatewayContext): void {
  for (const path of probePaths) {
    const schema = {
      operationId: path.slice(1),
      summary: probeSummaries[path],
      produces: ["text/plain"],
      response: { 200: text },
    };
    routes.get(path, { config: { role: null }, schema }, async (_request, reply: FastifyReply) => {
      const { status, contentType, body } = await answerProbe(path, ready(), metrics);
      return reply.code(status).type(contentType).send(body);
    });
  }

  routes.get(
    "/v1/openapi.json",
    {
      config: { role: null },
      schema: {
        operationId: "describe",
        summary: "This description",
        response: { 200: anyObject },
      },
    },
    async () => routes.swagger(),
  );

  routes.get(
    "/v1/schemas",
    {
      config: { role: null },
      schema: {
        operationId: "listSchemas",
        summary: "The names of the schema files",
        response: { 200: z.object({ files: z.array(text) }) },
      },
    },
    async () => ({ files: [...(await schemaFiles()).keys()] }),
  );

  routes.get(
    "/v1/schemas/:file",
    {
      config: { role: null },
      schema: {
        operationId: "getSchema",
        summary: "One schema file",
        params: z.object({ file: text }),
        response: { 200: anyObject },
      },
    },
    (request, reply) => sendSchema(request.params.file, reply),
  );
}

/** By name. */
async function schemaFiles(): Promise<Map<string, URL>> {
  const files = new Map<string, URL>();
  for (const folder of [schemaFolder, new URL("standalone/", schemaFolder)]) {
    const names = (await readdir(folder)).filter((file) => /\.(avsc|json)$/.test(file));
    for (const name of names.sort()) files.set(name, new URL(name, folder));
  }
  return files;
}

async function sendSchema(name: string, reply: FastifyReply): Promise<FastifyReply> {
  const files = await schemaFiles();
  const file = files.get(name);
  if (file === undefined) throw new HttpError("NOT_FOUND", `the schema files are ${[...files.keys()].join(", ")}`);
  return reply.type("application/json").send(await readFile(file));
}
