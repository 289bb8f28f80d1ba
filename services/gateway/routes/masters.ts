import { defaultWaitMs, longestWaitMs } from "../../platform/relay/master-routes.js";
import { reference } from "../avro-shapes.js";
import type { Operation, Parameter, Shape } from "../route.js";

const listOf = (items: object): object => ({ type: "array", items });
const partOfReply = (field: string): object => reference(`Reply/properties/${field}`);
const record = (properties: object): object => ({ type: "object", properties, required: Object.keys(properties) });

const notGranted = record({
  request: { type: "string" },
  count: { type: "integer" },
  reason: { type: "string", enum: ["QUEUE_FULL", "CAP_EXCEEDED", "POLICY_STALE", "NO_NODE"] },
  message: { type: "string" },
});

const taken = (type: string): Shape => ({
  json: record({
    type: { const: type },
    attempt: { type: "integer" },
    sequence: { type: "integer" },
    localGrants: listOf(reference("Granted")),
    notGranted: listOf(notGranted),
  }),
});

const waitMs: Parameter = { type: "integer", about: `${defaultWaitMs} by default, and at most ${longestWaitMs}.` };
const closed: Shape = { avro: "Closed" };

/** The routes themselves are in platform/relay, because a node's proxy serves them too. */
export const masterOperations: readonly Operation[] = [
  {
    method: "POST",
    path: "/v1/applications/:application/register",
    name: "register",
    summary: "Open an application, or start a new attempt that fences the one before",
    role: "user",
    body: { avro: "Register" },
    responses: { 200: { avro: "Registered" }, 410: closed },
  },
  {
    method: "POST",
    path: "/v1/applications/:application/allocate",
    name: "allocate",
    summary: "Change an application's requests and containers",
    role: "user",
    query: { waitMs },
    body: { avro: "Allocate" },
    responses: { 200: taken("Accepted"), 202: taken("Forwarded"), 410: closed },
  },
  {
    method: "POST",
    path: "/v1/applications/:application/finish",
    name: "finish",
    summary: "End an application and stop its containers",
    role: "user",
    body: { avro: "Finish" },
    responses: { 200: closed },
  },
  {
    method: "GET",
    path: "/v1/applications/:application/notices",
    name: "notices",
    summary: "Wait for a master's next notices, and keep its application alive meanwhile",
    role: "user",
    query: {
      attempt: { type: "integer", about: "From register.", required: true },
      after: { type: "integer", about: "The number of the last notice that the master has." },
      received: { type: "integer", about: "Acknowledges the notices up to this number. By default, after." },
      waitMs,
    },
    responses: {
      200: {
        json: record({ answers: partOfReply("answers"), after: { type: "integer" }, notices: partOfReply("notices") }),
      },
    },
  },
];
