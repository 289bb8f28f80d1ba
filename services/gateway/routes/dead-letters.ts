import * as z from "zod";
import { deadLettersView } from "../../api/dead-letters.js";
import { optional, wholeNumber } from "../../api/parameters.js";
import { limits } from "../../core/limits.js";
import type { Routes } from "../../http/routes.js";
import type { Bus } from "../../platform/bus/bus.js";
import { readDeadLetters } from "../../platform/log/dead-letters.js";

/** It is for operators, because a cause may quote what its sender wrote. */
export function addDeadLetterRoute(routes: Routes, bus: Bus): void {
  routes.get(
    "/v1/dead-letters",
    {
      config: { role: "operator" },
      schema: {
        operationId: "listDeadLetters",
        summary: "The latest messages on Kafka that the committer could not read, with the causes",
        querystring: z.object({ limit: optional(wholeNumber(limits.deadLettersListed), "By default 50.") }),
        response: { 200: deadLettersView },
      },
    },
    ({ query }) => readDeadLetters(bus, query.limit ?? 50),
  );
}
