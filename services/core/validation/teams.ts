import { limits } from "../limits.js";
import type { TeamSpec } from "../messages.generated.js";
import { at, type Problem, problem } from "./problem.js";
import { nameProblem, patternProblem } from "./values.js";

/** The name becomes part of topics' names, where Kafka's metrics confuse a dot with an underscore. */
export function teamNameProblem(name: string): Problem | null {
  const rule = "use lower-case ASCII letters, digits and -, and start with a letter or a digit";
  return patternProblem(name, limits.teamNameLength, /^[a-z\d][a-z\d-]*$/, rule);
}

export function teamProblem({ name, users, groups, queues }: TeamSpec): Problem | null {
  return (
    at("name", teamNameProblem(name)) ??
    at("users", namesProblem(users, 1)) ??
    at("groups", namesProblem(groups, 0)) ??
    at("queues", namesProblem(queues, 1))
  );
}

function namesProblem(names: readonly string[], least: number): Problem | null {
  if (names.length < least) return problem("must not be empty");
  if (names.length > limits.teamEntries) {
    return problem(`has ${names.length} entries, and the limit is ${limits.teamEntries}`);
  }
  if (names.includes("*")) return problem("must name each one, as there is no wildcard");
  return names.map((name) => nameProblem(name)).find((found) => found !== null) ?? null;
}
