import { momentQuery } from "../../api/parameters.js";
import { type PlanView, planView } from "../../api/plan.js";
import type { Routes } from "../../http/routes.js";
import type { GatewayContext } from "../context.js";

/** Every open console asks for the plan. One is used again for this many times as long as it took to make. */
const reusePerMs = 10;

export function addPlanRoute(routes: Routes, { audit, barrier }: GatewayContext): void {
  let present: { readonly plan: PlanView; readonly untilMs: number } | null = null;

  routes.get(
    "/v1/plan",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getPlan",
        summary: "What is to start next and when, with the room that is reserved for it",
        querystring: momentQuery,
        response: { 200: planView },
      },
    },
    async ({ query }) => {
      await barrier.awaitOwnWrites();
      if (query.at !== undefined) return audit.plan(query);
      const startMs = performance.now();
      if (present === null || startMs >= present.untilMs) {
        const plan = await audit.plan();
        present = { plan, untilMs: startMs + reusePerMs * (performance.now() - startMs) };
      }
      return present.plan;
    },
  );
}
