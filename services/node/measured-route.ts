import type { FastifyInstance } from "fastify";
import type { Authenticate } from "../http/authenticate.js";
import { addRoutes } from "../http/routes.js";
import type { Runtime } from "./runtime/runtime.js";

/** Gateways ask what the running containers have used, because figures that change each second stay out of the log. */
export function addMeasuredRoute(
  server: FastifyInstance,
  authenticate: Authenticate,
  runtime: () => Runtime | undefined,
): void {
  addRoutes(server, authenticate, (routes) => {
    routes.get("/v1/measured", { config: { role: "viewer" } }, async () => ({ items: runtime()?.measured() ?? [] }));
  });
}
