import { readFileSync } from "node:fs";
import * as z from "zod";
import { httpReasons } from "../platform/relay/http-error.js";
import { avroComponents, reference } from "./avro-shapes.js";
import type { Operation, Parameter, Shape } from "./route.js";

/** A zod schema that is registered here under an id becomes a named component. */
export const namedShapes = z.registry<{ id: string }>();

const failure = {
  type: "object",
  description: "A refusal by the committer also has the fields of Refused.",
  properties: {
    reason: { type: "string", description: `One of ${httpReasons.join(", ")}. More may be added.` },
    message: { type: "string", description: "The cause, for people." },
  },
  required: ["reason", "message"],
};

/** The types that other shapes refer to, themselves or through their parts. */
const mentionedAvroTypes = ["Accepted", "Refused", "Closed", "Reply", "Request", "QueueSpec"];

export function describeApi(operations: readonly Operation[]): object {
  const avroTypes = [...mentionedAvroTypes];
  const files: Record<string, object> = {};
  const schemaOf = (shape: Exclude<Shape, "bytes">): object => {
    if (shape instanceof z.ZodType) {
      const id = namedShapes.get(shape)?.id;
      return id ? reference(id) : bare(z.toJSONSchema(shape, { io: "input" }));
    }
    if ("json" in shape) return shape.json;
    if ("file" in shape) {
      const id = `${shape.file.replace(/^./, (first) => first.toUpperCase())}File`;
      files[id] = fileSchema(shape.file, id);
      return reference(id);
    }
    avroTypes.push(shape.avro);
    return reference(shape.avro);
  };
  const contentOf = (shape: Shape): object => {
    if (shape === "bytes") return { "application/octet-stream": {} };
    const media = { schema: schemaOf(shape) };
    return { "application/json": media, ...("file" in shape && { "application/yaml": media }) };
  };

  const paths: Record<string, Record<string, object>> = {};
  for (const operation of operations) {
    const { name, summary, role, body } = operation;
    const responses = Object.entries(operation.responses).map(([status, shape]) => [
      status,
      { description: `Status ${status}.`, ...(shape && { content: contentOf(shape) }) },
    ]);
    const path = operation.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = {
      ...paths[path],
      [operation.method.toLowerCase()]: {
        operationId: name,
        summary,
        ...(role ? { description: `Needs the role ${role}, or a higher one.` } : { security: [] }),
        parameters: parametersOf(operation),
        ...(body && { requestBody: { content: contentOf(body) } }),
        responses: {
          ...Object.fromEntries(responses),
          default: { description: "A failure.", content: contentOf({ json: reference("Failure") }) },
        },
      },
    };
  }

  const { schemas } = z.toJSONSchema(namedShapes, { io: "input", uri: (id) => `#/components/schemas/${id}` });
  const named = Object.fromEntries(Object.entries(schemas).map(([id, schema]) => [id, bare(schema)]));
  return {
    openapi: "3.1.0",
    info: { title: "Heddle", version: "1", description: "The gateway of an event-sourced cluster scheduler." },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: { ...named, ...files, ...avroComponents(avroTypes), Failure: failure },
    },
  };
}

function parametersOf({ path, query = {}, headers = {} }: Operation): object[] {
  const describe =
    (place: string) =>
    ([name, { type, about, required = false }]: [string, Parameter]): object => ({
      name,
      in: place,
      required,
      description: about,
      schema: typeof type === "string" ? { type } : { type: "string", enum: type },
    });
  return [
    ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    })),
    ...Object.entries(query).map(describe("query")),
    ...Object.entries(headers).map(describe("header")),
  ];
}

function fileSchema(kind: string, id: string): object {
  const text = readFileSync(new URL(`../../schemas/files/${kind}.json`, import.meta.url), "utf8");
  return bare(
    JSON.parse(text, (key, value) => (key === "$ref" ? `#/components/schemas/${id}${value.slice(1)}` : value)),
  );
}

/** Without what only a whole JSON Schema document has. */
function bare({ $schema: _dialect, $id: _address, id: _name, ...schema }: Record<string, unknown>): object {
  return schema;
}
