/** Loads the algorithms that `--algorithm` names. */

import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError } from "../../core/errors.js";
import { builtInAlgorithms } from "../../core/model/state.js";
import { idProblem } from "../../core/validation/index.js";
import type { PlacementAlgorithm } from "../algorithm.js";

/** Each file's default export is an algorithm. */
export async function loadAlgorithms(paths: readonly string[]): Promise<PlacementAlgorithm[]> {
  const names = new Set(builtInAlgorithms);
  const algorithms: PlacementAlgorithm[] = [];
  for (const path of paths) {
    const module = await import(pathToFileURL(resolve(path)).href).catch((cause: Error) => {
      throw new InputError(`${path}: cannot load the algorithm: ${cause.message}`, { cause });
    });
    const algorithm: Partial<PlacementAlgorithm> | undefined = module.default;
    if (typeof algorithm?.name !== "string" || typeof algorithm.place !== "function") {
      throw new InputError(`${path}: the default export must have a name and a place function`);
    }
    const problem =
      idProblem(algorithm.name)?.message ?? (names.has(algorithm.name) ? "another algorithm has it" : null);
    if (problem !== null) throw new InputError(`${path}: the name "${algorithm.name}": ${problem}`);
    names.add(algorithm.name);
    algorithms.push(algorithm as PlacementAlgorithm);
  }
  return algorithms;
}
