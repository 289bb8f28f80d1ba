import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { limits } from "../../core/limits.js";
import { formatBytes } from "../../formats/units.js";
import { runTool } from "./tool.js";

/**
 * Writes a tar archive of what the patterns match in the folder $1. A link is kept as a link, and nothing is reached
 * through one. bash does the matching, so that no pattern can hold up the agent. tar's status 1 says only that a file
 * changed while it was read.
 */
const packScript = `
cd -- "$1" || exit
shift
shopt -s nullglob dotglob
shopt -s globstar 2>/dev/null
set -o pipefail
IFS=
list() {
  local status=0
  for pattern; do
    for path in $pattern; do
      path=\${path%/}
      [[ (-e $path || -L $path) && /$path/ != */../* && /$path/ != */./* ]] || continue
      parent=$path
      while [[ $parent == */* ]]; do
        parent=\${parent%/*}
        [[ -L $parent ]] && continue 2
      done
      [[ $path == [-\\(\\)!,]* ]] && path=./$path
      if [[ -d $path && ! -L $path ]]; then find "$path" -print0 || status=1; else printf '%s\\0' "$path"; fi
    done
  done
  return $status
}
list "$@" | sort -zu | { tar --no-recursion --null -T - -cf -; (($? <= 1)); }
`;

/**
 * Resolves with what went wrong if some files could not be read: the archive then has the others. Rejects if there is
 * no archive to keep.
 */
export async function packOutputs(
  from: { readonly folder: string; readonly patterns: readonly string[]; readonly wrapper: readonly string[] },
  file: string,
  signal: AbortSignal,
): Promise<string | null> {
  const patterns = from.patterns.map(
    (pattern) =>
      pattern
        .split("/")
        .filter((part) => part && part !== ".")
        .join("/") || "*",
  );
  const tar = runTool(from.wrapper, packScript, [from.folder, ...patterns], signal);
  tar.stdin.end();
  let bytes = 0;
  async function* bounded(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) {
      bytes += chunk.length;
      if (bytes > limits.outputBytes) throw new Error(`they take more than ${formatBytes(limits.outputBytes)}`);
      yield chunk;
    }
  }
  try {
    await pipeline(bounded(tar.stdout), createWriteStream(file, { mode: 0o600, flush: true }));
  } catch (error) {
    tar.kill();
    throw error;
  }
  const failure = await tar.failure;
  signal.throwIfAborted();
  if (failure !== null && (bytes === 0 || tar.killed())) throw new Error(failure);
  return failure;
}
