import * as z from "zod";
import { teamBindings, teamsView } from "../../api/teams.js";
import type { Routes } from "../../http/routes.js";
import { administer, type GatewayContext } from "../context.js";

const teamPath = z.object({ team: z.string() });

/** No route adds a team, since a gateway's Kafka user may not make topics. */
export function addTeamRoutes(routes: Routes, context: GatewayContext): void {
  const { barrier, state } = context;

  routes.get(
    "/v1/teams",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "listTeams",
        summary: "The teams with Kafka topics of their own, and what each may name there",
        response: { 200: teamsView },
      },
    },
    async () => {
      await barrier.awaitLatest();
      return { teams: Array.from(state.teams.values(), ({ spec }) => spec) };
    },
  );

  routes.put(
    "/v1/teams/:team",
    {
      config: { role: "operator" },
      schema: {
        operationId: "setTeam",
        summary: "Replace the users, groups and queues that a team may name",
        params: teamPath,
        body: teamBindings,
        response: { 200: teamPath },
      },
    },
    async ({ identity, params, body }) => {
      await administer(context, identity, {
        type: "SetTeam",
        team: { name: params.team, ...body },
        bus: null,
        from: 0,
      });
      return params;
    },
  );

  routes.delete(
    "/v1/teams/:team",
    {
      config: { role: "operator" },
      schema: {
        operationId: "removeTeam",
        summary: "Stop reading and writing a team's topics",
        params: teamPath,
        response: { 200: teamPath },
      },
    },
    async ({ identity, params }) => {
      await administer(context, identity, { type: "RemoveTeam", name: params.team });
      return params;
    },
  );
}
