import { lookUp, type Model, Violation } from "./model.js";

/** An application that was opened or registered on a team's topic is of one of its users, in one of its queues. */
export function checkTeam(model: Model, call: { readonly application: string; readonly team: string | null }): void {
  if (call.team === null) return;
  const { name, users, queues } = lookUp(model.teams, call.team, "team");
  const { id, user, queue } = lookUp(model.applications, call.application, "application");
  if (!users.includes(user)) throw new Violation("team", `team ${name} called as ${user} for ${id}`);
  if (!queues.some((path) => `${queue}.`.startsWith(`${path}.`))) {
    throw new Violation("team", `team ${name} called for ${id}, which is in none of its queues`);
  }
}
