import * as z from "zod";
import type { ApplicationSettings, Request } from "../core/messages.generated.js";
import { submitted } from "./applications.js";
import { component, flag, listOf, record, text, view, whole } from "./fields.js";
import * as parameter from "./parameters.js";

/** The committer checks the ranges. */
const int32 = z.int32({ error: "must be a whole number" });

export const updateBody = z.strictObject({
  request: text.nullish().describe("Without it, maxRunning and timeLimitMs hold for each of the job's requests."),
  priority: int32.nullish().describe("Of the request if one is named, and otherwise of the application."),
  queue: text.nullish().describe("Where the application moves. It must have no containers."),
  count: int32.nullish().describe("How many indexes the request has in all."),
  maxRunning: int32.nullish().describe("0 lifts the bound."),
  timeLimitMs: whole.nullish().describe("It holds for running containers too, from their start."),
});
export type Update = z.infer<typeof updateBody>;

export const applied = view("Applied", {
  ...submitted.unwrap().pick({ application: true, neverFits: true }).shape,
  created: flag.describe("False if the job was open, and has been brought in line."),
});
export type Applied = z.infer<typeof applied>;

export const jobDefinition = view(
  "JobDefinition",
  { settings: component<ApplicationSettings>("ApplicationSettings"), requests: listOf(component<Request>("Request")) },
  "A job with every change so far, as a Submit would have it.",
);
export type JobDefinition = z.infer<typeof jobDefinition>;

export const addressQuery = z.object({
  port: parameter.text.describe("One of the names in a request's `ports`."),
  request: parameter.optional(parameter.text, "Only this request's copies, in any of its versions."),
});
export type AddressQuery = z.infer<typeof addressQuery>;

export const addresses = view("Addresses", {
  items: listOf(
    record({
      address: text.describe("HOST:PORT."),
      host: text,
      port: whole,
      request: text,
      index: whole,
      container: whole,
    }),
  ).describe("One for each healthy copy. A copy without a health check is healthy once it has started."),
});
export type Addresses = z.infer<typeof addresses>;
