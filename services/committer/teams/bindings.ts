/** What calls on a team's topic may name, and the operators' calls that set it. */
import { limits } from "../../core/limits.js";
import type { Call, Event, SetTeam, TeamSpec } from "../../core/messages.generated.js";
import type { Application } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import type { Queue } from "../../core/queues/tree.js";
import { quote } from "../../core/validation/problem.js";
import { listOf } from "../../master-protocol/admission.js";
import type { Context, Refusal } from "../decide/context.js";
import { hearMaster } from "../decide/expiry.js";

export function setTeam(context: Context, author: string, call: SetTeam): Refusal | null {
  const { team, from } = call;
  const { teams, queues } = context.state;
  const known = teams.get(team.name);
  const bus = call.bus ?? known?.bus;
  if (bus === undefined) return unknownTeam(context.state, team.name);
  if (known === undefined && teams.size >= limits.teams) {
    return { reason: "TOO_LARGE", message: `a cluster has at most ${limits.teams} teams` };
  }
  const paths = team.queues.map((name) => (queues.has(name) ? name : `root.${name}`));
  const unknown = team.queues[paths.findIndex((path) => !queues.has(path))];
  if (unknown !== undefined) {
    return {
      reason: "BAD_QUEUE",
      message: `no queue has the path ${quote(unknown)}; there are: ${listOf(queues.keys())}`,
    };
  }
  const event = { type: "TeamSet", author, team: { ...team, queues: paths }, bus, from } as const;
  if (known?.bus === bus) context.emit(event);
  else changeTopics(context, team.name, event);
  return null;
}

export function removeTeam(context: Context, author: string, name: string): Refusal | null {
  if (!context.state.teams.has(name)) return unknownTeam(context.state, name);
  changeTopics(context, name, { type: "TeamRemoved", author, name });
  return null;
}

function unknownTeam({ teams }: State, name: string): Refusal {
  const others = teams.size === 0 ? "" : `; there are: ${listOf(teams.keys())}`;
  return { reason: "INVALID", message: `there is no team ${quote(name)}${others}` };
}

/** How far the old topic was read no longer counts, nor does the silence that was measured on it. */
function changeTopics(context: Context, name: string, event: Event): void {
  context.draft.uncover(name);
  context.emit(event);
  for (const application of context.state.applications.values()) {
    if (application.team !== name) continue;
    context.masterLiveness.forget(application);
    hearMaster(context, application);
  }
}

/** Why the team may not make this call. The queue of a new application is for `checkTeamQueue`, once it is known. */
export function checkTeamCall(state: State, team: TeamSpec, call: Omit<Call, "body">): Refusal | null {
  const { user, groups, proxy } = call;
  if (!team.users.includes(user))
    return forbidden(team, `call as ${quote(user)}; its users are: ${listOf(team.users)}`);
  const group = groups.find((name) => !team.groups.includes(name));
  if (group !== undefined)
    return forbidden(team, `name the group ${quote(group)}; its groups are: ${listOf(team.groups)}`);
  if (proxy !== null) return forbidden(team, "call as a node's proxy");
  const application = state.applications.get(call.application);
  return application?.user === user ? checkTeamQueue(team, application.queue) : null;
}

/** A schedule that came through a team runs only while the team could still submit it. */
export function checkTeamSchedule(
  state: State,
  { id, user, team }: Application,
  groups: Call["groups"],
): Refusal | null {
  if (team === null) return null;
  const spec = state.teams.get(team)?.spec;
  return spec ? checkTeamCall(state, spec, { application: id, user, groups, proxy: null }) : unknownTeam(state, team);
}

export function checkTeamQueue(team: TeamSpec, { path }: Queue): Refusal | null {
  if (team.queues.some((bound) => path === bound || path.startsWith(`${bound}.`))) return null;
  return forbidden(team, `use the queue ${path}; its queues are: ${listOf(team.queues)}`);
}

function forbidden({ name }: TeamSpec, what: string): Refusal {
  return { reason: "FORBIDDEN", message: `team ${name} may not ${what}` };
}
