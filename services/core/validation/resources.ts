import { limits } from "../limits.js";
import type { Quantity, Resources } from "../messages.generated.js";
import { at, listProblem, type Problem, problem, quote, repeatProblem } from "./problem.js";
import { integerProblem, prefixedNameProblem } from "./values.js";

/** The resources that every node has. Queue shares name them like this, beside the named ones. */
export const builtInResources: readonly string[] = ["cpu", "memory", "gpu"];

/** Of a container or a node. */
export function resourcesProblem(size: Resources): Problem | null {
  return (
    at("cpuMilli", integerProblem(size.cpuMilli, 0, limits.cpuMilli, " thousandths of a core")) ??
    at("memoryMiB", integerProblem(size.memoryMiB, 0, limits.memoryMiB, " MiB")) ??
    at("gpuMilli", gpuProblem(size.gpuMilli)) ??
    at("named", listProblem(size.named, limits.namedResources, namedProblem) ?? repeatProblem(size.named, nameOf)) ??
    (size.cpuMilli + size.memoryMiB + size.gpuMilli > 0 || size.named.some(({ amount }) => amount > 0)
      ? null
      : problem("must have more than 0 of some resource"))
  );
}

export function nameOf(entry: { readonly name: string }): string {
  return entry.name;
}

function gpuProblem(gpuMilli: number): Problem | null {
  return (
    integerProblem(gpuMilli, 0, limits.gpus * 1000, " thousandths of a GPU") ??
    (gpuMilli < 1000 || gpuMilli % 1000 === 0
      ? null
      : problem(`must be a part of one GPU or a number of whole GPUs, not ${gpuMilli / 1000}`))
  );
}

function namedProblem({ name, amount }: Quantity): Problem | null {
  if (builtInResources.includes(name.toLowerCase())) {
    return problem(`${quote(name)} is built in, and has a field of its own`, "name");
  }
  return at("name", prefixedNameProblem(name)) ?? at("amount", integerProblem(amount, 0, limits.namedAmount));
}
