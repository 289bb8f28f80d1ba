/** Tells Slurm batch scripts from other files. It is apart from their reader so that `heddle run` starts fast. */
import { closeSync, openSync, readSync, statSync } from "node:fs";

const directive = /^#SBATCH/m;

export function isBatchScript(fileText: string, fileName: string): boolean {
  return /\.(sbatch|slurm|sh)$/i.test(fileName) || directive.test(fileText);
}

/** False also for a program that is only on the nodes, or that this account may not read. */
export function hasDirectives(program: string): boolean {
  try {
    if (!statSync(program).isFile()) return false;
    const start = Buffer.alloc(16 * 1024);
    const file = openSync(program, "r");
    readSync(file, start);
    closeSync(file);
    return directive.test(start.toString());
  } catch {
    return false;
  }
}
