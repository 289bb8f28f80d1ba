import { pino } from "pino";
import { expect, test } from "vitest";
import { createHttpServer } from "./http-server.js";
import { addRoutes } from "./routes.js";

test("a server does not start with a route that names no role", async () => {
  const server = createHttpServer(pino({ level: "silent" }));
  addRoutes(server, null, (routes) => routes.get("/open", async () => "secret"));
  await expect(server.ready()).rejects.toThrow("GET /open names no role");
});
