import type { FastifyRequest } from "fastify";
import { queryChoice, queryFlag, queryNumber, queryText } from "../platform/relay/http-server.js";
import type { Parameter } from "./route.js";

type ValueOf<P extends Parameter> = P["type"] extends "integer"
  ? number
  : P["type"] extends "boolean"
    ? boolean
    : P["type"] extends readonly (infer Choice)[]
      ? Choice
      : string;

export const momentParameters = {
  at: { type: "string", about: 'A past moment: a revision, a timestamp, or the like of "10m ago".' },
} as const;

export const pageParameters = {
  ...momentParameters,
  cursor: { type: "string", about: "The `next` of the page before." },
  limit: { type: "integer", about: "The length of a page: 1,000 by default, and at most 10,000." },
} as const;

/** Reads the very parameters that the route describes. */
export function readQuery<Parameters extends Record<string, Parameter>>(
  request: FastifyRequest,
  parameters: Parameters,
): { [Name in keyof Parameters]?: ValueOf<Parameters[Name]> } {
  const entries = Object.entries(parameters).flatMap(([name, { type }]) => {
    if (queryText(request, name) === undefined) return [];
    if (typeof type !== "string") return [[name, queryChoice(request, name, type)]];
    return [[name, { string: queryText, integer: queryNumber, boolean: queryFlag }[type](request, name)]];
  });
  return Object.fromEntries(entries);
}
