import { limits } from "../limits.js";
import type { Access, AdminCall } from "../messages.generated.js";
import { appliedJobProblem } from "./call.js";
import { indexesProblem } from "./dependencies.js";
import { at, type Problem, problem } from "./problem.js";
import { queuesProblem } from "./queues.js";
import { teamNameProblem, teamProblem } from "./teams.js";
import {
  durationProblem,
  idProblem,
  integerProblem,
  nameProblem,
  optionalIdProblem,
  priorityProblem,
} from "./values.js";

export function adminProblem(call: AdminCall): Problem | null {
  return (
    at("id", nameProblem(call.id, limits.idLength)) ??
    at("author", nameProblem(call.author)) ??
    at("body", bodyProblem(call.body))
  );
}

function bodyProblem(body: AdminCall["body"]): Problem | null {
  switch (body.type) {
    case "Kill":
    case "HoldJob":
      return at("application", idProblem(body.application));
    case "KillIndexes":
      return (
        at("application", idProblem(body.application)) ??
        at("request", optionalIdProblem(body.request)) ??
        at("indexes", indexesProblem(body.indexes, limits.count))
      );
    case "UpdateApplication":
      return (
        at("application", idProblem(body.application)) ??
        at("request", optionalIdProblem(body.request)) ??
        at("priority", priorityProblem(body.priority ?? 0)) ??
        at("count", integerProblem(body.count ?? 1, 1, limits.count)) ??
        at("maxRunning", integerProblem(body.maxRunning ?? 0, 0, limits.count)) ??
        at("timeLimitMs", durationProblem(body.timeLimitMs, 1))
      );
    case "ApplyJob":
      return at("application", idProblem(body.application)) ?? appliedJobProblem(body);
    case "Drain":
      return at("node", idProblem(body.node)) ?? at("deadlineMs", durationProblem(body.deadlineMs, 0));
    case "Undrain":
    case "ForgetNode":
    case "RevokeNode":
      return at("node", idProblem(body.node));
    case "ApplyQueues":
      return at("queues", queuesProblem(body.queues));
    case "RecordAccess":
      return at("access", accessProblem(body.access));
    case "SetTeam":
      return (
        at("team", teamProblem(body.team)) ??
        at("bus", body.bus === null ? null : nameProblem(body.bus)) ??
        at("from", integerProblem(body.from, 0))
      );
    case "RemoveTeam":
      return at("name", teamNameProblem(body.name));
    case "TrustKey":
      if (!/^[\w-]{43}$/.test(body.key)) return at("key", problem("must be an Ed25519 public key in base64url"));
      return at("overlapMs", durationProblem(body.overlapMs, 0));
    case "RevokeTokens":
      if (body.kill && body.user === null) return at("kill", problem("needs a user"));
      if (body.tokenId !== null && body.user === null) return at("tokenId", nameProblem(body.tokenId, limits.idLength));
      if (body.user !== null && body.tokenId === null) return at("user", nameProblem(body.user));
      return problem("must name either a token's id or a user");
  }
}

function accessProblem({ user, tokenId, address, detail, unrecorded, application }: Access): Problem | null {
  const tooLong = (text: string): Problem | null =>
    text.length > limits.messageLength ? problem(`may have at most ${limits.messageLength} characters`) : null;
  return (
    at("user", user === null ? null : nameProblem(user)) ??
    at("tokenId", tokenId === null ? null : nameProblem(tokenId, limits.idLength)) ??
    at("application", application ? idProblem(application) : null) ??
    at("address", tooLong(address)) ??
    at("detail", tooLong(detail)) ??
    at("unrecorded", unrecorded < 0 ? problem("must not be negative") : null)
  );
}
