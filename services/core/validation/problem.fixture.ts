import { describeProblem, type Problem } from "./problem.js";

export function verdict(problem: Problem | null): string {
  return problem === null ? "valid" : describeProblem(problem);
}

export function numbered(count: number, prefix = "n"): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}${index}`);
}
