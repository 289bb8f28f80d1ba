/** By command, what other schedulers call it. */
const otherNames: Readonly<Record<string, readonly string[]>> = {
  submit: ["sbatch", "qsub"],
  run: ["srun", "salloc"],
  status: ["squeue", "qstat", "ps", "ls", "list", "jobs", "show", "describe"],
  kill: ["scancel", "qdel", "cancel", "stop", "rm", "delete"],
  nodes: ["sinfo"],
  usage: ["sreport"],
  "export --table containers": ["sacct"],
};

/** The command that someone who typed this word wants, if it is another scheduler's. */
export function commandKnownAs(word: string): string | undefined {
  return Object.keys(otherNames).find((command) => otherNames[command]?.includes(word));
}
