/** The OpenAPI description, made from the routes' own schemas. */
import { readFileSync } from "node:fs";
import swagger from "@fastify/swagger";
import type { FastifyInstance } from "fastify";
import { createJsonSchemaTransform, createJsonSchemaTransformObject } from "fastify-type-provider-zod";
import type * as z from "zod";
import { text, view } from "../api/fields.js";
import { httpReasons } from "../http/http-error.js";
import { avroComponents } from "./avro-shapes.js";

type Components = Record<string, object>;

const failure = view(
  "Failure",
  {
    reason: text.describe(`One of ${httpReasons.join(", ")}. More may be added.`),
    message: text.describe("The cause, for people."),
  },
  "A refusal by the committer also has the fields of Refused.",
);
const anyFailure = { default: { description: "A failure.", content: { "application/json": { schema: failure } } } };

const fileComponents = new Map([
  ["JobFile", "job.json"],
  ["QueuesFile", "queues.json"],
]);

const zodToJsonConfig = {
  /** Takes out what zod says of its own types, and is not true of the API. Above all, answers may gain fields. */
  override({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: z.core.JSONSchema.BaseSchema }): void {
    const { def } = zodSchema._zod;
    if (def.type === "object" && !def.catchall) delete jsonSchema.additionalProperties;
    if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    delete jsonSchema.readOnly;
  },
};

/** Has `server.swagger()` describe the routes that are added after this. */
export function describeRoutes(server: FastifyInstance): void {
  const convertRoute = createJsonSchemaTransform({ zodToJsonConfig });
  const addViews = createJsonSchemaTransformObject({ zodToJsonConfig });
  server.register(swagger, {
    convertConstToEnum: false,
    openapi: {
      openapi: "3.1.0",
      info: { title: "Heddle", version: "1", description: "The gateway of an event-sourced cluster scheduler." },
      security: [{ token: [] }],
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
    },
    transform(input) {
      const role = input.route.config?.role;
      const access = role ? { description: `Needs the role ${role}, or a higher one.` } : { security: [] };
      const response = { ...(input.schema.response as object), ...anyFailure };
      return convertRoute({ ...input, schema: { ...input.schema, ...access, response } });
    },
    transformObject(input) {
      const document = addViews(input) as { paths: object; components: { schemas: Components } };
      const schemas = componentsUsedBy(document.paths, document.components.schemas);
      return { ...document, components: { ...document.components, schemas } } as ReturnType<typeof addViews>;
    },
  });
}

/** All that `paths` refers to, directly or not. A name that is no view is a kind of file, or else an Avro type. */
function componentsUsedBy(paths: object, views: Components): Components {
  const components: Components = {};
  const avroTypes: string[] = [];
  const names = new Set(referencesIn(paths));
  for (const name of names) {
    const file = fileComponents.get(name);
    const schema = file ? fileSchema(file, name) : views[name];
    if (!schema) {
      avroTypes.push(name);
      continue;
    }
    components[name] = schema;
    for (const other of referencesIn(schema)) names.add(other);
  }
  return { ...components, ...avroComponents(avroTypes) };
}

function referencesIn(schema: object): string[] {
  return JSON.stringify(schema).match(/(?<="#\/components\/schemas\/)\w+/g) ?? [];
}

function fileSchema(file: string, name: string): object {
  const json = readFileSync(new URL(`../../schemas/files/${file}`, import.meta.url), "utf8");
  const rebase = (key: string, value: string): string =>
    key === "$ref" ? `#/components/schemas/${name}${value.slice(1)}` : value;
  const { $schema: _dialect, $id: _address, ...schema } = JSON.parse(json, rebase);
  return schema;
}
