/** The list of placement rules, and the proof that every field of a request has been given a meaning. */

import type { Request } from "../../messages.generated.js";
import { agentVersion } from "./agent-version.js";
import { available } from "./available.js";
import { avoid } from "./avoid.js";
import { failingNode } from "./failing-node.js";
import { image } from "./image.js";
import { largeEnough } from "./large-enough.js";
import { maxPerPlace } from "./max-per-place.js";
import { maxRunning } from "./max-running.js";
import { othersConstraints } from "./others-constraints.js";
import { ownConstraint } from "./own-constraint.js";
import { pool } from "./pool.js";
import { prefer } from "./prefer.js";
import { queueLimits } from "./queue-limits.js";
import { room } from "./room.js";
import { upload } from "./upload.js";
import { where } from "./where.js";

/** In the order in which they are asked. The first that says no gives the reason that users see. */
export const placementRules = [
  pool,
  available,
  where,
  prefer,
  avoid,
  failingNode,
  agentVersion,
  image,
  upload,
  largeEnough,
  maxPerPlace,
  ownConstraint,
  othersConstraints,
  room,
  maxRunning,
  queueLimits,
] as const;

type RuleField = (typeof placementRules)[number]["fields"][number];

/**
 * A new field of `Request` does not compile until a rule names it in `fields`, or it is listed here as one that has no
 * say in which nodes may take a container:
 *
 * - `demand`: what is asked for, and in which order.
 * - `method`: how the allocator goes about it. These decide who shares a turn or a place in the backlog, so a new one
 *   needs a look at `allocator/demand/` and at the master proxy's `isForProxy`.
 * - `run`: what happens after the grant.
 */
({
  id: "demand",
  count: "demand",
  indexes: "demand",
  after: "demand",
  afterAny: "demand",
  afterEach: "demand",
  priority: "demand",
  algorithm: "method",
  gang: "method",
  timeLimitMs: "method",
  retries: "run",
  service: "run",
  onCutOff: "run",
  onNodeLost: "run",
}) satisfies Record<Exclude<keyof Request, RuleField>, "demand" | "method" | "run">;
