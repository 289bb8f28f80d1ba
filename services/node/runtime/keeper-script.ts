import type { Launch } from "../../core/messages.generated.js";
import type { Account } from "./accounts.js";

/**
 * A keeper is a small shell that is the parent of one container at a time. It outlives the agent, so that output and
 * the exit status are never lost, and it is used again, because forking it costs far less than forking the agent.
 *
 * Its argument names its pipes. It reads jobs from its input, and tells what happens both to the agent and to the
 * container's run file. Output goes through pipes, as a file would be emptied by `echo > /dev/stderr`. Two lasting
 * subshells copy it: each is told a file (descriptors 6 and 7), and says when its pipe has run dry (8). Most short
 * processes leave a stream empty, so neither `cat` nor a file is made before the first byte. A full disk costs
 * a container its output, not its life.
 */
export const keeperScript = String.raw`
LC_ALL=C
trap '' PIPE
pipes=$1
exactly=-N
((BASH_VERSINFO[0] > 3)) || exactly=-n
mkfifo -m 600 "$pipes.stdout" "$pipes.stderr" "$pipes.dry" || exit
say() { echo "$1" >&9; echo "$1"; }
copy() {
  while IFS= read -r -d '' file; do
    {
      if IFS= read -r -d '' -n 1 first; then
        { if [[ $first ]]; then printf %s "$first"; else printf '\0'; fi; cat; } >>"$file.$1" || cat >/dev/null
      fi
    } <"$pipes.$1"
    echo >&8
  done
}
exec 8<>"$pipes.dry"
exec 6> >(copy stdout >/dev/null)
exec 7> >(exec 6>&-; copy stderr >/dev/null)
while read -r length && IFS= read -r -d '' $exactly "$length" job; do
  eval "$job"
  printf '%s\0' "$log" >&6 && printf '%s\0' "$log" >&7 || exit
  exec 4>"$pipes.stdout" 5>"$pipes.stderr" 9>>"$record" || exit
  set -m
  { trap - PIPE; exec </dev/null >&4 2>&5 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-; run; } &
  set +m
  exec 4>&- 5>&-
  say "started $!"
  wait $!
  say "exited $?"
  read -r <&8 && read -r <&8
  say drained
  exec 9>&-
done
`;

export const pipeNames = ["stdout", "stderr", "dry"] as const;

/** How the keeper's own complaints begin in a container's standard error. */
export const complaintPrefix = "heddle: ";

export interface Job {
  readonly runFile: string;
  /** The path of its logs, less `.stdout` and `.stderr`. */
  readonly log: string;
  /** Writing 0 to each puts a process under the container's limits. */
  readonly joinFiles: readonly string[];
  readonly account: Account;
  readonly workFolder: string;
  /** If not, the job makes it where it has to fall back on it. */
  readonly workFolderExists: boolean;
  readonly environment: ReadonlyMap<string, string>;
  readonly launch: Launch;
}

/** Names that bash keeps for itself, and so will not simply export. */
const reservedName =
  /^(BASH.*|COMP_.*|DIRSTACK|EPOCH.*|E?UID|FUNCNAME|GROUPS|HISTCMD|LINENO|OPTIND|PIPESTATUS|PPID|S?RANDOM|SECONDS|SHELLOPTS|SHLVL|_)$/;

/** The text that makes a keeper run the job. */
export function jobScript(job: Job): string {
  const joins = job.joinFiles.map((file) => `echo 0 >${quote(file)} || ${complain("cannot apply its limits", 126)}`);
  const start = startScript(job);
  // Nothing that the user wrote takes effect before the account has changed, and no secret is in any argument list.
  const inner = quote('IFS= read -r -d "" job <&6; exec 6<&-; eval "$job"');
  const { uid, become } = job.account;
  const asAccount = (): string[] => [
    `chown ${uid} "$pipes.stdout" "$pipes.stderr"`,
    `exec ${words(become)} "$BASH" --norc -c ${inner} 6<<<${quote(start)}`,
  ];
  const lines = [...joins, ...(become.length === 0 ? [start] : asAccount())];
  return `record=${quote(job.runFile)} log=${quote(job.log)}\nrun() {\n${lines.join("\n")}\n}`;
}

function startScript({ launch, workFolder, workFolderExists, environment }: Job): string {
  const program = launch.command[0] ?? "";
  const folder = launch.cwd ?? workFolder;
  const folders = launch.cwd !== null && launch.cwdOptional ? [folder, workFolder] : [folder];
  const exported: string[] = [];
  const reserved: string[] = [];
  for (const [name, value] of environment) {
    (/^[A-Za-z_]\w*$/.test(name) && !reservedName.test(name) ? exported : reserved).push(`${name}=${value}`);
  }
  const command = reserved.length === 0 ? launch.command : ["/usr/bin/env", "--", ...reserved, ...launch.command];
  const notExecutable = complain(`${program} is not an executable file`, 126);
  return [
    [
      ...folders.map((path) => {
        const enter = `cd -- ${quote(path)} 2>/dev/null`;
        return path === workFolder && !workFolderExists ? `{ mkdir -m 700 -- ${quote(path)} && ${enter}; }` : enter;
      }),
      complain(`the folder ${folders.at(-1)} does not exist on this node, or may not be entered`, 127),
    ].join(" || "),
    "unset OLDPWD",
    `export ${words(exported)}`,
    `type -P -- ${quote(program)} >/dev/null || {`,
    ...(program.includes("/") ? [`[[ -e ${quote(program)} ]] && ${notExecutable}`] : []),
    complain(`command not found: ${program}`, 127),
    "}",
    `exec -- ${words(command)}`,
  ].join("\n");
}

function complain(message: string, status: number): string {
  return `{ echo ${quote(complaintPrefix + message)} >&2; exit ${status}; }`;
}

function words(texts: readonly string[]): string {
  return texts.map(quote).join(" ");
}

/** Inside single quotes a shell gives meaning to nothing but the next single quote. */
function quote(text: string): string {
  if (text.includes("\0")) throw new Error("its command, folder or environment holds a NUL character");
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
