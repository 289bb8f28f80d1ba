import { completeRequest } from "../../services/client/requests.js";
import type { AdminCall, Request } from "../../services/core/messages.generated.js";
import type { Application } from "../../services/core/model/applications.js";
import { declaredIdOf, isCurrent } from "../../services/core/model/versions.js";
import { standInCommand } from "../../services/simulator/stand-in.js";
import type { Random } from "./random.js";
import { randomSettings } from "./workload.js";

/** A seeded change to an open job. What fitted the cluster before still does. */
export function randomChange(random: Random, { id: application, settings, requests }: Application): AdminCall["body"] {
  const current = [...requests.values()].filter((request) => isCurrent(request) && request.spec.count > 0);
  const specs = current.map((request) => ({ ...request.spec, id: declaredIdOf(request) }));
  const about = { application, asOwner: false, request: specs.length > 0 ? random.pick(specs).id : null };
  if (specs.some(({ service }) => service) && random.chance(0.6)) {
    const some = random.some(0.9, specs);
    const kept = some.length > 0 ? some : specs;
    return {
      type: "ApplyJob",
      application,
      groups: [],
      settings,
      requests: kept.map((spec) => randomVersion(random, spec)),
    };
  }
  if (random.chance(0.2)) return { type: "HoldJob", application, asOwner: false, held: random.chance(0.7) };
  if (random.chance(0.2)) return { type: "KillIndexes", ...about, indexes: random.pick(["0", "1-2", "0-9"]) };
  return {
    type: "UpdateApplication",
    ...about,
    request: random.sometimes(0.7, about.request),
    groups: [],
    priority: random.sometimes(0.4, random.between(0, 5)),
    queue: random.sometimes(0.4, randomSettings(random).queue),
    count: random.sometimes(0.3, random.between(1, 6)),
    maxRunning: random.sometimes(0.2, random.between(0, 3)),
    timeLimitMs: random.sometimes(0.2, random.between(300, 9_000)),
  };
}

/** Its copies last, or end early, or never pass their check. There are few kinds, so that some versions come back. */
function randomVersion(random: Random, spec: Request): Request {
  const health = { command: [random.pick(["true", "true", "true", "false"])], everyMs: 200, startupMs: 1_000 };
  const launch = { command: standInCommand(random.pick([600_000, 600_000, 700])), killGraceMs: 300, health };
  return completeRequest({ ...spec, count: random.chance(0.3) ? random.between(1, 4) : spec.count, launch });
}
